// Package bench holds only a benchmark, which `make bench` runs. It times each
// tool of a built hostmcp beside the same request sent straight to the engine,
// counts the calls and bytes that an answer takes, and prints the tables of docs/performance.md.
package bench
