//go:build unix

package state_test

import (
	"os"
	"testing"
)

func TestTokensThatOthersCouldWriteDoNotCount(t *testing.T) {
	for name, expose := range map[string]func(path string){
		"writable": func(path string) { must(t, os.Chmod(path, 0o666)) },
		"link": func(path string) {
			must(t, os.Rename(path, path+".real"))
			must(t, os.Symlink(path+".real", path))
		},
	} {
		d := newDir(t)
		token := create(t, d, "agent")
		expose(d.Path("tokens.json"))
		_, valid := d.Tokens().Lookup(token)
		if _, err := d.Tokens().List(); valid || err == nil {
			t.Errorf("%s: valid %v, %v", name, valid, err)
		}
	}
}

func TestASharedDirectoryIsRefusedAndLeftAlone(t *testing.T) {
	d := newDir(t)
	must(t, os.Mkdir(d.Path(), 0o700))
	must(t, os.Chmod(d.Path(), os.ModeSticky|0o777))
	if d.SetCurrent("web") == nil {
		t.Error("it was used")
	}
	if info, _ := os.Stat(d.Path()); info.Mode().Perm() != 0o777 {
		t.Errorf("its mode is now %v", info.Mode())
	}
}
