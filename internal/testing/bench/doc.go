// Package bench holds only a benchmark, which `make bench` runs. It times each
// tool of a built hostmcp beside the same request sent straight to the engine,
// and prints the table of docs/performance.md.
package bench
