package docker

import "testing"

func TestWhichAddressesAreLocal(t *testing.T) {
	for host, want := range map[string]bool{
		"unix:///run/docker.sock": true, "npipe:////./pipe/docker_engine": true, "tcp://localhost:2375": true, "tcp://[::1]:2375": true,
		"ssh://core@127.0.0.1:5000/run/podman.sock": true, "ssh://me@example.com": false, "tcp://192.0.2.1": false, "tcp://localhost.example.com": false,
	} {
		if isLocal(host) != want {
			t.Errorf("isLocal(%s) is not %v", host, want)
		}
	}
}

func TestANamedEngineTakesNoAddressOrTLSFromTheEnvironment(t *testing.T) {
	named, other := started(t, "1.41"), started(t, "1.41")
	e := open(t, Discovery{Name: "far", Host: named.host()}, map[string]string{"DOCKER_HOST": other.host(), "DOCKER_TLS_VERIFY": "1"})
	if info, err := e.Info(t.Context()); err != nil || info.Host != named.host() || info.Source != "docker.engines.far" {
		t.Errorf("got %+v, %v", info, err)
	}
}
