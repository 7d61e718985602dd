package dockerx

// NewOnRuntime lets a test supply the runtime.
var NewOnRuntime = newBackend

// LogStart is where a wait begins to read a log.
var LogStart = logStart
