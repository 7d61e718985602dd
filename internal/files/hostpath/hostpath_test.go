package hostpath

import (
	"slices"
	"testing"
)

func TestDockerDesktopsPrefixesAreUndone(t *testing.T) {
	for _, c := range []struct{ source, goos, want string }{
		{"/host_mnt/Users/a/app", "darwin", "/Users/a/app"},
		{"/host_mnt/home/a/app", "linux", "/home/a/app"},
		{"/run/desktop/mnt/host/c/Users/a/app", "windows", "C:/Users/a/app"},
		{"/run/desktop/mnt/host/c/Users/a/app", "linux", "/mnt/c/Users/a/app"},
		{`C:\Users\a\app`, "linux", "/mnt/c/Users/a/app"},
		{`C:\Users\a\app`, "windows", "C:/Users/a/app"},
		{"/srv/host_mnt/app", "linux", "/srv/host_mnt/app"},
		{"/host_mnt2/app", "linux", "/host_mnt2/app"},
		{"/c/app", "linux", "/c/app"},
		{"/srv/link/../app", "linux", "/srv/link/../app"},
	} {
		if got := Local(c.source, c.goos); got != c.want {
			t.Errorf("Local(%q, %s) = %q, want %q", c.source, c.goos, got, c.want)
		}
	}
}

// The guards compare by Names what they were given by Local.
func FuzzLocalKeepsTheNames(f *testing.F) {
	for _, seed := range []string{"/host_mnt/c/x", `\\?\C:\x\..\y`, "/run/desktop/mnt/host", "/mnt/c/x", "/System/Volumes/Data/x", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		names := Names(source)
		if slices.Contains(names, "") || slices.Contains(names, "..") {
			t.Fatalf("Names(%q) = %q, which is not clean", source, names)
		}
		local := Local(source, "linux")
		if _, wrappedTwice := unwrap(local); !wrappedTwice && !slices.Equal(Names(local), names) {
			t.Fatalf("%q has the names %q, but %q has %q", source, names, local, Names(local))
		}
	})
}
