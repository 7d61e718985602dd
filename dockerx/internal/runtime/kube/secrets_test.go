package kube

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

func TestSecretVolumes(t *testing.T) {
	hostPath := func(path string) corev1.VolumeSource {
		return corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}
	}
	for name, c := range map[string]struct {
		source corev1.VolumeSource
		want   []runtime.SecretVolume
	}{
		"secrets store": {corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: "secrets-store.csi.k8s.io"}}, []runtime.SecretVolume{{Path: "/m", Learn: true}}},
		"other driver":  {corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: "nfs.csi.k8s.io"}}, nil},
		"pod certificate": {
			corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{PodCertificate: &corev1.PodCertificateProjection{}}}}},
			[]runtime.SecretVolume{{Path: "/m", Learn: true}},
		},
		"node's root":   {hostPath("/"), []runtime.SecretVolume{{Path: "/m/var/lib/kubelet/pods"}}},
		"node's pods":   {hostPath("/var/lib/kubelet/pods/"), []runtime.SecretVolume{{Path: "/m"}}},
		"one pod":       {hostPath("/var/lib/kubelet/pods/x"), []runtime.SecretVolume{{Path: "/m"}}},
		"a similar one": {hostPath("/var/lib/kube"), nil},
	} {
		pod := &corev1.PodSpec{Volumes: []corev1.Volume{{Name: "v", VolumeSource: c.source}}}
		got := secretVolumes(pod, corev1.Container{VolumeMounts: []corev1.VolumeMount{{Name: "v", MountPath: "m/"}}})
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestSecretVariables(t *testing.T) {
	env := []corev1.EnvVar{{Name: "MODE", Value: "fast"}, {Name: "SAME", Value: "$(MODE)"}, {Name: "URL", Value: "x://$(X_USER)@db"}}
	if secretVariables(corev1.Container{Env: env}) != nil {
		t.Error("a container with no Secret has secret variables")
	}
	for _, c := range []struct {
		prefix, name, value string
		want                bool
	}{
		{"X_", "X_USER", "v", true},
		{"X_", "URL", "v", true},
		{"X_", "OTHER", "v", false},
		{"X_", "X_VERSION", "1.2", true},
		{"X_", "X_HOME", "/a/b", true},
		{"", "OTHER", "v", true},
		{"", "SAME", "fast", false},
		{"", "PATH", "/usr/bin:/bin", false},
		{"", "NODE_VERSION", "22.1.0", false},
		{"", "API_SERVICE_HOST", "10.96.0.7", false},
		{"", "API_PORT", "tcp://10.96.0.7:80", false},
		{"", "PGDATA", "/var/lib/postgresql/data", false},
		{"", "KEY_VERSION", "some words", true},
		{"", "HOOK_PATH", "/services/T1/B2/abc", true},
	} {
		from := []corev1.EnvFromSource{{Prefix: c.prefix, SecretRef: &corev1.SecretEnvSource{}}}
		if got := secretVariables(corev1.Container{Env: env, EnvFrom: from})(c.name, c.value); got != c.want {
			t.Errorf("with prefix %q, %s=%s is secret: %v", c.prefix, c.name, c.value, got)
		}
	}
}
