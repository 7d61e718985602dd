// Package servetest runs `hostmcp serve` as a process of its own and talks to it
// as a client would, for the benchmarks and endurance runs. It reads /proc, so
// it works on Linux only.
//
// Call [Main] from TestMain, then [Start] for a server and [Server.Connect] for
// a client.
package servetest
