package dockerx

import "testing"

func TestDockerDesktopsPrefixesAreUndone(t *testing.T) {
	for source, want := range map[string]string{
		"/host_mnt/Users/a/app":               "/Users/a/app",
		"/run/desktop/mnt/host/c/Users/a/app": "C:/Users/a/app",
		"/srv/host_mnt/app":                   "/srv/host_mnt/app",
	} {
		if got := hostPath(source); got != want {
			t.Errorf("hostPath(%q) = %q, want %q", source, got, want)
		}
	}
}
