package audit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/hostmcp/hostmcp/audit"
)

func Example() {
	dir, _ := os.MkdirTemp("", "audit")
	defer os.RemoveAll(dir)

	config := audit.DefaultConfig()
	config.File = filepath.Join(dir, "audit.log")
	file, err := audit.Open(config)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()

	for _, event := range []audit.Event{
		{Type: audit.AccessDenied, Tool: "read_file", Result: audit.Denied, Error: "path is blocked: /app/.env"},
		{Type: audit.ToolCall, Tool: "get_logs", Result: audit.Success},
	} {
		if err := file.Record(context.Background(), event); err != nil {
			log.Fatal(err)
		}
	}
	for record, err := range audit.Read(config.File, audit.Filter{Result: audit.Denied}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(record.Seq, record.Tool, record.Error)
	}

	// Someone rewrites the refusal.
	data, _ := os.ReadFile(config.File)
	_ = os.WriteFile(config.File, bytes.Replace(data, []byte(".env"), []byte("README"), 1), 0o600)

	_, err = audit.Verify(config.File, "")
	if broken, ok := errors.AsType[*audit.ChainError](err); ok {
		fmt.Println("the chain breaks at line", broken.Line)
	}
	// Output:
	// 1 read_file path is blocked: /app/.env
	// the chain breaks at line 1
}

func ExampleAbridge() {
	fmt.Println(audit.Abridge("short"))
	fmt.Println(audit.Abridge(strings.Repeat("a", 1_000_000)))
	// Output:
	// short
	// <1000000 chars, sha256=cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0>
}
