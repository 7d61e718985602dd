package runtime

import "context"

// Secrets says where a runtime has put secrets into a container. It holds no values.
type Secrets struct {
	Volumes []SecretVolume
	// InEnv reports whether a variable of the container may hold a secret. It is nil if none does.
	InEnv func(name, value string) bool
	// MixedEnv is set if InEnv may also report variables that [SecretStore.PublicEnv] has.
	MixedEnv bool
	// OwnInit is set if process 1 is the container's own.
	OwnInit bool
}

// SecretVolume is a file or directory in a container that the caller must not reach.
type SecretVolume struct {
	Path string
	// Learn is set if its files must be read for their values to be masked.
	Learn bool
	// Public are the files below Path that hold no secret, relative to it.
	Public []string
}

// SecretStore is a runtime that may hand out the secrets that a container refers to.
type SecretStore interface {
	// StoredSecrets passes on each value as it is now, which a container that
	// started earlier may not have. With an error, it may have passed on some.
	StoredSecrets(ctx context.Context, c *Container, use func(key string, value []byte)) error
	// PublicEnv returns those of c's NAME=VALUE pairs that it can show to come from no secret.
	PublicEnv(ctx context.Context, c *Container) []string
}
