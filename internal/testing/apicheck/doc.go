// Package apicheck holds only tests. They keep the promises that the module
// makes to those who import it: which package may import which, what is
// exported (api.txt), that zero values are safe, and that it can be fetched,
// built and installed from its repository alone.
package apicheck
