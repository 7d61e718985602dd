package cli

// Windows has no job control, and no SIGPIPE.

func inForeground(any) bool { return true }

func outliveTerminal() {}
