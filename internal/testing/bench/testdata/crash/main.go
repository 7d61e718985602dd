// Command crash panics. With the argument "serve" it does so in an HTTP handler, and lives on.
package main

import (
	"net/http"
	"net/http/httptest"
	"os"
)

func main() {
	if len(os.Args) == 1 {
		var stock map[string]int
		stock["apples"]++
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_ = r.URL.Query()["id"][0]
	}))
	_, _ = http.Get(server.URL)
}
