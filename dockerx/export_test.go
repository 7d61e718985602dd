package dockerx

// NewOnRuntime lets a test supply the runtime.
var NewOnRuntime = newBackend
