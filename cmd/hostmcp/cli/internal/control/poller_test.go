package control

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
)

func TestASuspendedServerIsNamedAndDelaysNoOther(t *testing.T) {
	t.Parallel()
	dir := testenv.ShortDir(t)
	serve := func(project string, changes func() []Offer) *Desk {
		desk, err := Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		desk.Attach(Server{Info: Info{Project: project}, Changes: changes})
		return desk
	}
	var suspended atomic.Bool
	resumed := make(chan struct{})
	blog := serve("/blog", func() []Offer { return []Offer{{Title: fmt.Sprint("suspended: ", suspended.Load())}} })
	shop := serve("/shop", func() []Offer {
		if suspended.Load() {
			<-resumed
		}
		return []Offer{{Title: "shop's"}}
	})
	poller := &Poller{Directory: Directory(dir)}
	await := func(what string, holds func([]Change, error) bool) {
		t.Helper()
		testenv.Eventually(t, what, func() bool { return holds(poller.Changes(t.Context())) })
	}
	await("both servers", func(changes []Change, _ error) bool { return len(changes) == 2 })

	suspended.Store(true)
	await("news before the other server has timed out", func(changes []Change, err error) bool {
		return err == nil && len(changes) == 2 && changes[0].Title == "suspended: true"
	})
	await("the suspended server's name", func(changes []Change, err error) bool {
		return len(changes) == 1 && strings.Contains(fmt.Sprint(err), fmt.Sprintf("the server of /shop (process %d) does not answer", os.Getpid()))
	})
	close(resumed)
	await("it to be back", func(changes []Change, err error) bool { return err == nil && len(changes) == 2 })

	_, _ = blog.Close(), shop.Close()
	await("both to be gone", func(changes []Change, err error) bool { return err == nil && len(changes) == 0 })
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("the servers left %v", left)
	}
}
