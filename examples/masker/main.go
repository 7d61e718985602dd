// Command masker copies its input to its output with the secrets hidden. It
// uses package masking alone.
//
//	docker logs shop-api 2>&1 | go run ./examples/masker
package main

import (
	"errors"
	"io"
	"log"
	"os"

	"github.com/hostmcp/hostmcp/masking"
)

func main() {
	masker, err := masking.New(masking.Config{Patterns: []string{`\bcust_[0-9]{6}\b`}})
	if err != nil {
		log.Fatal(err)
	}
	masker.AddEnv(os.Environ()) // our own secrets, wherever they turn up

	out := masker.NewWriter(os.Stdout)
	_, err = io.Copy(out, os.Stdin)
	if err := errors.Join(err, out.Close()); err != nil {
		log.Fatal(err)
	}
}
