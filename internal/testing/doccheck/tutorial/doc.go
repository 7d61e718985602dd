// Package tutorial has only tests. They follow docs/tutorial.md and the README's
// example as a reader would, with the installed binary, a real engine and Compose.
//
// The tests act on these code blocks, in the order of the page:
//
//   - A block whose first line is a comment that names a file, such as
//     "# compose.yaml", is saved as that file.
//   - In a "console" block, each line that starts with "$ " is run, and the lines
//     after it are its output. A line of "..." stands for any number of lines. If no
//     output is shown, none is compared. A command must fail if its output shows an
//     error or a refusal, and must otherwise succeed.
//   - In a "console running" block, the last command keeps running, as it would in
//     a terminal of its own.
//   - A "console finished" block is the end of the output of the latest such
//     command, which must then exit.
//
// Spacing, times, IDs and the version may differ from the page.
package tutorial
