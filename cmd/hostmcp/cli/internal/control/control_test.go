package control

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostmcp/hostmcp/internal/testing/testenv"
	"github.com/hostmcp/hostmcp/policy"
	"github.com/hostmcp/hostmcp/policy/gate"
)

const posedArguments = `{"command":"a && b >c"}`

func pose(ctx context.Context, desk *Desk, id string) <-chan gate.Answer {
	answers := make(chan gate.Answer, 1)
	go func() {
		answer, _ := desk.Approve(ctx, gate.Question{ID: id, Arguments: []byte(posedArguments)})
		answers <- answer
	}()
	return answers
}

func TestOneDirectoryReachesSeveralServers(t *testing.T) {
	dir := testenv.ShortDir(t)
	if runtime.GOOS == "linux" {
		dir = filepath.Join(dir, strings.Repeat("long", 40))
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	answers := map[string]<-chan gate.Answer{}
	for _, id := range []string{"first", "second", "killed"} {
		desk, err := Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		defer desk.Close()
		answers[id] = pose(t.Context(), desk, id)
		if id == "killed" {
			_ = desk.listener.Close()
		}
	}
	testenv.Eventually(t, "both questions", func() bool {
		questions, err := Directory(dir).Pending(t.Context())
		return err == nil && len(questions) == 2
	})

	if q, err := Directory(dir).Question(t.Context(), "first"); err != nil || !strings.Contains(Describe(q), posedArguments) {
		t.Errorf("got %v and:\n%s", err, Describe(q))
	}

	grant := gate.Answer{Granted: true, For: time.Minute, By: "root", Reason: "just now"}
	if err := Directory(dir).Answer(t.Context(), "second", grant); err != nil || <-answers["second"] != grant {
		t.Errorf("answering gave %v", err)
	}
	for _, id := range []string{"second", "invented", ""} {
		if err := Directory(dir).Answer(t.Context(), id, grant); !errors.Is(err, ErrNotPending) {
			t.Errorf("answering %q gave %v", id, err)
		}
	}
	if len(answers["first"]) > 0 {
		t.Error("the other question was answered too")
	}
}

func TestAnswerTypedForOneQuestionNeverMeetsAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		desk, lines := &Desk{}, make(chan string)
		go Prompt{Source: desk, Lines: lines, Out: t.Output(), By: "root"}.Run(t.Context())
		lines <- "y" // before any question

		ctx, withdraw := context.WithCancel(t.Context())
		pose(ctx, desk, "harmless")
		time.Sleep(time.Second)
		answers := pose(t.Context(), desk, "harmful")
		withdraw()
		time.Sleep(time.Second)
		lines <- "y" // a moment too late
		time.Sleep(5 * time.Second)
		lines <- "maybe"
		lines <- "25h"
		synctest.Wait()
		if len(answers) > 0 {
			t.Fatalf("got %+v", <-answers)
		}
		lines <- "15m"
		if got := <-answers; got != (gate.Answer{Granted: true, For: 15 * time.Minute, By: "root"}) {
			t.Errorf("got %+v", got)
		}
	})
}

// A slowSource takes a second over each list, as a directory with a busy server does.
type slowSource struct{ *Desk }

func (s slowSource) Pending(ctx context.Context) ([]Asked, error) {
	time.Sleep(time.Second)
	return s.Desk.Pending(ctx)
}

func TestWhatIsTypedWhileAServerIsSlowAnswersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		desk, lines := &Desk{}, make(chan string, 1)
		answers := pose(t.Context(), desk, "unseen")
		time.AfterFunc(pollInterval+time.Second/2, func() { lines <- "y" })
		time.AfterFunc(time.Minute, func() { close(lines) })
		Prompt{Source: slowSource{desk}, Lines: lines, Out: t.Output()}.Run(t.Context())
		if len(desk.questions()) == 0 {
			t.Errorf("got %+v", <-answers)
		}
	})
}

// The first release knew only these fields, and took any request with no ID for a request to list.
func TestAServerOfTheFirstReleaseIsAnsweredAndNamedAsOld(t *testing.T) {
	dir := Directory(testenv.ShortDir(t))
	listener, err := net.Listen("unix", filepath.Join(string(dir), "old"+socketSuffix))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			var req struct{ ID string }
			_ = json.NewDecoder(conn).Decode(&req)
			_, _ = io.WriteString(conn, map[string]string{"": `{"v":1,"questions":[{"id":"q"}]}`, "q": `{"v":1,"answered":true}`}[req.ID])
			_ = conn.Close()
		}
	}()
	if servers, err := dir.Servers(t.Context()); err != nil || len(servers) != 1 || !servers[0].Outdated() {
		t.Errorf("got %+v, %v", servers, err)
	}
	if err := dir.Answer(t.Context(), "q", gate.Answer{Granted: true}); err != nil {
		t.Error(err)
	}
	if err := dir.Answer(t.Context(), "q", gate.Answer{Reason: "not today"}); !errors.Is(err, ErrOutdated) {
		t.Errorf("a reason that was dropped gave %v", err)
	}
	if rule, err := dir.Always(t.Context(), "q"); err != nil || rule.Problem != ErrOutdated.Error() {
		t.Errorf("always gave %+v, %v", rule, err)
	}
}

func TestCallersTextCannotForgeALine(t *testing.T) {
	forged := "x\x1b[2K\u202e\r\nApprove? "
	text := Describe(Asked{Project: forged, Question: gate.Question{
		Client: forged, Preview: forged, Reason: forged,
		Requests: []policy.Request{{Target: forged, Command: []string{"rm", "a b", forged}, Script: forged, Path: forged}},
	}})
	if strings.ContainsAny(text, "\x1b\u202e\r") || strings.Contains(text, "\nApprove?") || !strings.Contains(text, `rm "a b"`) {
		t.Errorf("got:\n%s", text)
	}
}

func TestAQuestionShowsTheRealPod(t *testing.T) {
	req := policy.Request{Target: "prod/shop/api/app", Instance: "prod/shop/api-1/app"}
	if text := Describe(Asked{Question: gate.Question{Requests: []policy.Request{req}}}); !strings.Contains(text, req.Instance) {
		t.Errorf("got:\n%s", text)
	}
}

func TestAPreviewHidesOnlyLongArguments(t *testing.T) {
	for args, shown := range map[string]bool{`{"recursive":true}`: true, `{"content":"` + strings.Repeat("x", 2000) + `"}`: false} {
		text := Describe(Asked{Question: gate.Question{Preview: "copy", Arguments: []byte(args)}})
		if strings.Contains(text, args) != shown {
			t.Errorf("%.200s", text)
		}
	}
}

func TestWhatElseTheCallerChoseIsNamed(t *testing.T) {
	text := Describe(Asked{Question: gate.Question{Requests: []policy.Request{{Extras: []string{"stdin", "a working directory"}}}}})
	if !strings.Contains(text, "with       stdin, a working directory\n") {
		t.Errorf("got:\n%s", text)
	}
}

func TestTypedAnswers(t *testing.T) {
	for line, want := range map[string]gate.Answer{
		"Y": {Granted: true}, " no ": {}, "n use Staging": {Reason: "use Staging"}, "No, not today": {Reason: "not today"},
		"1h": {Granted: true, For: time.Hour},
	} {
		if got, understood := parseAnswer(line); !understood || got != want {
			t.Errorf("%q gave %+v", line, got)
		}
	}
	for _, line := range []string{"", "yes but only staging", "not sure", "-5m", "a"} {
		if got, understood := parseAnswer(line); understood {
			t.Errorf("%q gave %+v", line, got)
		}
	}
}
