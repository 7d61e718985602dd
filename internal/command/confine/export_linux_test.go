package confine

import "testing"

// LimitABI makes commands use no Landlock feature newer than abi, until the test ends.
func LimitABI(t testing.TB, abi int) {
	old := maxABI
	maxABI = abi
	t.Cleanup(func() { maxABI = old })
}

// ForgetMain behaves as if Main had not been called, until the test ends.
func ForgetMain(t testing.TB) {
	mainCalled.Store(false)
	t.Cleanup(func() { mainCalled.Store(true) })
}

// ABI returns the version of Landlock that commands use.
var ABI = landlockABI
