//go:build linux

package cli

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/enginetest"
	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestSyncAndDoctorKnowTheBlockedFiles(t *testing.T) {
	name := enginetest.Name("api")
	host := hostWithConfig(t, testenv.ShortDir(t), "security: {allowed_containers: ["+name+`], exec_whitelist: {"*": [npm test, ls]}}`)
	workspace := host().Dir
	staging := workspace + "/.sandbox/host-tools"
	if err := errors.Join(os.MkdirAll(staging, 0o700),
		os.WriteFile(workspace+"/.env", []byte("private words"), 0o600), os.WriteFile(staging+"/a.sh", []byte("# @pin: .env"), 0o600),
		os.WriteFile(workspace+"/plain", []byte("public words"), 0o600), os.WriteFile(staging+"/b.sh", []byte("# @pin: plain"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	review := outputOf(t, host("tools", "sync", "--yes"))
	if !strings.Contains(review, "cannot pin .env: it is blocked") || !strings.Contains(review, "public words") || strings.Contains(review, "private words") {
		t.Errorf("the review is:\n%s", review)
	}

	enginetest.Start(t, enginetest.Options{ExactName: name, Binds: []string{workspace + ":/app"}, NoStart: true})
	report, _ := host("doctor").Output() // another check may fail, such as that of the port
	if !strings.Contains(string(report), name+`: "npm test" can run`) {
		t.Errorf("doctor does not name the command:\n%s", report)
	}
}
