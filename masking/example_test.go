package masking_test

import (
	"fmt"
	"log"
	"os"

	"github.com/hostmcp/hostmcp/masking"
)

func Example() {
	m, err := masking.New(masking.Config{Patterns: []string{`ACME-\d+`}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.String("login password=hunter2 badge ACME-4711 max_tokens=4096"))
	// Output: login password=[MASKED] badge [MASKED] max_tokens=4096
}

func ExampleMasker_AddEnv() {
	var m masking.Masker
	m.AddEnv([]string{"STRIPE_KEY=made-up-value", "POSTGRES_PASSWORD=postgres"})
	fmt.Println(m.String("postgres saw made-up-value and bWFkZS11cC12YWx1ZQ=="))
	// Output: postgres saw [MASKED] and [MASKED]
}

func ExampleMasker_JSON() {
	var m masking.Masker
	doc, err := m.JSON([]byte(`{"token": "abc", "cmd": ["app", "--password", "x"], "port": 80}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(doc))
	// Output: {"token":"[MASKED]","cmd":["app","--password","[MASKED]"],"port":80}
}

func ExampleMasker_WithHostPaths() {
	m, err := masking.New(masking.Config{Homes: []string{"/Users/ann"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.WithHostPaths().String("/host_mnt/Users/ann/app:/home/node/app"))
	// Output: [HOST_PATH]/app:/home/node/app
}

func ExampleWriter_Flush() {
	var m masking.Masker
	w := m.NewWriter(os.Stdout)
	fmt.Fprint(w, "Password: hun")
	if err := w.Flush(); err != nil {
		log.Fatal(err)
	}
	fmt.Print("<flushed>")
	fmt.Fprint(w, "ter2")
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: Password: <flushed>[MASKED]
}
