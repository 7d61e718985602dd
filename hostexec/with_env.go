package hostexec

// WithEnv returns an Executor whose programs also get the variable name, whatever
// [Config.Env] says. It shares everything else with e, so closing one closes both.
func (e *Executor) WithEnv(name, value string) *Executor {
	derived := *e
	if e.env != nil {
		derived.env = e.env.With(name, value)
	}
	return &derived
}
