// Package endurance holds only tests. They put a real server under load, break
// what it depends on in mid-call, and push it past its limits.
//
// `go test` runs a short form. `make endurance` passes -full.
package endurance
