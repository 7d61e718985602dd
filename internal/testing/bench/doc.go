// Package bench holds only benchmarks, which `make bench` runs. They time each
// tool of a built hostmcp beside the same request sent straight to the engine or cluster,
// count the calls and bytes that an answer takes, and print the tables of docs/performance.md.
package bench
