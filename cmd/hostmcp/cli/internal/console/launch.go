package console

import (
	"errors"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/hostmcp/hostmcp/internal/operator/state"
)

// OpenBrowser opens a link in the person's browser, and calls failed, perhaps later, if it cannot.
//
// Every process can read a program's arguments, and could use the code before the
// browser does. So the browser is given a private file that redirects to the link.
func (c *Console) OpenBrowser(link string, failed func(error)) {
	page, err := c.launcher.writePage(link)
	if err != nil {
		failed(fmt.Errorf("cannot write the page that opens the console: %w", err))
		return
	}
	go func() { // an opener may run for as long as the browser does
		if err := opener(page).Run(); err != nil {
			failed(fmt.Errorf("cannot open a browser: %w", err))
		}
	}()
}

func opener(page string) *exec.Cmd {
	var cmd *exec.Cmd
	switch runtime.GOOS {
	case "darwin":
		cmd = exec.Command("open", page)
	case "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", page)
	default:
		cmd = exec.Command("xdg-open", page)
	}
	cmd.Dir, cmd.SysProcAttr = filepath.Dir(page), ownProcessGroup()
	return cmd
}

// A launcher keeps the file that redirects a browser to a link.
type launcher struct {
	state state.Dir

	mu   sync.Mutex
	page string
}

func (l *launcher) writePage(link string) (string, error) {
	dir, err := l.state.Subdir("console")
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, "open-*.html")
	if err != nil {
		return "", err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.page = file.Name()
	_, err = fmt.Fprintf(file, `<!doctype html><title>hostmcp</title><meta http-equiv="refresh" content="0;url=%[1]s"><a href="%[1]s">Open the console</a>`,
		html.EscapeString(link))
	return l.page, errors.Join(err, file.Close())
}

func (l *launcher) removePage() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.page != "" {
		_ = os.Remove(l.page) // if it stays, its code no longer works
		l.page = ""
	}
}
