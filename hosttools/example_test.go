package hosttools_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/hostmcp/hostmcp/hosttools"
)

// stagedScript makes a workspace in which an agent has left a script.
func stagedScript() (dir string) {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	staging := filepath.Join(dir, "workspace", ".sandbox", "host-tools")
	if err := os.MkdirAll(staging, 0o700); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(staging, "hello.sh"), []byte("# Says hello\necho hello\n"), 0o600); err != nil {
		log.Fatal(err)
	}
	return dir
}

func ExampleApprover() {
	dir := stagedScript()
	defer os.RemoveAll(dir)

	approver, err := hosttools.NewApprover(hosttools.Config{Workspace: dir + "/workspace", ApprovedDir: dir + "/approved"})
	if err != nil {
		log.Fatal(err)
	}
	changes, err := approver.Pending()
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range changes {
		fmt.Printf("%s is %s:\n%s", change.Name(), change.State(), change.Review())
		// Ask a person here.
		if err := approver.Approve(change); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// hello.sh is pending:
	//    1 | # Says hello
	//    2 | echo hello
}
