package kube

import (
	"cmp"
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/internal/text/lazyregexp"
)

// nodePods is where a node keeps the volumes of all its pods.
const nodePods = "/var/lib/kubelet/pods"

var (
	// secretDrivers are the CSI drivers whose volumes hold secrets or private keys.
	secretDrivers = []string{"secrets-store.csi.k8s.io", "secrets-store-gke.csi.k8s.io", "csi.cert-manager.io", "spiffe.csi.cert-manager.io"}

	variableReference = regexp.MustCompile(`\$\(([^()]+)\)`)
	// ordinaryVariable matches the NAME=VALUE that images, shells and the kubelet set.
	ordinaryVariable = lazyregexp.New(`^(?:(?:HOSTNAME|TERM|LANG|LANGUAGE|LC_[A-Z]+|TZ|SHLVL|_|HOSTMCP_[A-Z]+)=.*` +
		`|(?:(?:LD_LIBRARY_|NODE_|PYTHON|GO|CLASS)?PATH|\w*HOME|\w+_DIR|PWD|OLDPWD|SHELL)=/[\w./:-]*` +
		`|\w+=/(?:app|data|etc|home|opt|run|srv|tmp|usr|var)/[\w./-]*` +
		`|\w+_VERSION=[a-z-]*\d+\.\d[\w.+~-]*` +
		`|\w+_(?:SERVICE_HOST|PORT_\d+_[A-Z]+_ADDR)=[\da-f]*[.:][\da-f.:]+` +
		`|\w+_PORT(?:_\d+_[A-Z]+)?=(?:tcp|udp|sctp)://[\da-f.:\[\]]+)$`)
)

// secrets finds them in the spec alone, which needs no right to read a Secret.
func (m member) secrets() runtime.Secrets {
	spec := &m.pod.Spec
	sharesProcesses := spec.HostPID || spec.ShareProcessNamespace != nil && *spec.ShareProcessNamespace
	found := runtime.Secrets{Volumes: secretVolumes(spec, m.spec), InEnv: secretVariables(m.spec), OwnInit: !sharesProcesses}
	found.MixedEnv = slices.ContainsFunc(m.spec.EnvFrom, func(s corev1.EnvFromSource) bool { return s.SecretRef != nil }) &&
		slices.ContainsFunc(m.spec.EnvFrom, func(s corev1.EnvFromSource) bool { return s.ConfigMapRef != nil })
	if !sharesProcesses {
		return found
	}
	for _, other := range containersOf(spec) { // /proc/PID/root leads to their files
		for _, volume := range secretVolumes(spec, other) {
			if !slices.ContainsFunc(found.Volumes, func(v runtime.SecretVolume) bool { return v.Path == volume.Path }) {
				found.Volumes = append(found.Volumes, runtime.SecretVolume{Path: volume.Path})
			}
		}
	}
	return found
}

func volumeOf(pod *corev1.PodSpec, mount corev1.VolumeMount) corev1.Volume {
	if i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }); i >= 0 {
		return pod.Volumes[i]
	}
	return corev1.Volume{}
}

func secretVolumes(pod *corev1.PodSpec, container corev1.Container) (found []runtime.SecretVolume) {
	for _, mount := range container.VolumeMounts {
		at := path.Join("/", mount.MountPath)
		switch volume := volumeOf(pod, mount); {
		case volume.Secret != nil, volume.CSI != nil && slices.Contains(secretDrivers, volume.CSI.Driver):
			found = append(found, runtime.SecretVolume{Path: at, Learn: true})
		case volume.Projected != nil:
			if secret, isSecret := projectedSecrets(volume.Projected, mount.SubPath); isSecret {
				secret.Path = at
				found = append(found, secret)
			}
		case volume.HostPath != nil:
			source := strings.TrimSuffix(path.Join(volume.HostPath.Path, mount.SubPath), "/") + "/"
			if below, holds := strings.CutPrefix(nodePods, source); holds {
				found = append(found, runtime.SecretVolume{Path: path.Join(at, below)})
			} else if strings.HasPrefix(source, nodePods+"/") {
				found = append(found, runtime.SecretVolume{Path: at})
			}
		}
	}
	return found
}

// projectedSecrets does not ask for a token to be learned, since masking knows a JWT by its form.
func projectedSecrets(volume *corev1.ProjectedVolumeSource, subPath string) (secret runtime.SecretVolume, isSecret bool) {
	for _, source := range volume.Sources {
		switch {
		case source.ConfigMap != nil:
			for _, item := range source.ConfigMap.Items {
				secret.Public = append(secret.Public, item.Path)
			}
		case source.DownwardAPI != nil:
			for _, item := range source.DownwardAPI.Items {
				secret.Public = append(secret.Public, item.Path)
			}
		case source.ClusterTrustBundle != nil:
			secret.Public = append(secret.Public, source.ClusterTrustBundle.Path)
		case source.ServiceAccountToken != nil:
			isSecret = true
		default: // a Secret, a pod's certificate with its key, or a kind that is newer than this code
			isSecret, secret.Learn = true, true
		}
	}
	if subPath != "" { // the names in Public start elsewhere
		secret.Learn, secret.Public = secret.Learn && !slices.Contains(secret.Public, subPath), nil
	}
	return secret, isSecret
}

// secretVariables returns a [runtime.Secrets.InEnv]. The spec does not name the variables that
// envFrom adds, so any with its prefix counts, unless it is known to come from elsewhere.
func secretVariables(container corev1.Container) func(name, value string) bool {
	var prefixes []string
	for _, source := range container.EnvFrom {
		if source.SecretRef != nil {
			prefixes = append(prefixes, source.Prefix)
		}
	}
	named, found := map[string]bool{}, len(prefixes) > 0
	isSecret := func(name, value string) bool {
		if secret, isNamed := named[name]; isNamed {
			return secret
		}
		return slices.ContainsFunc(prefixes, func(prefix string) bool {
			return strings.HasPrefix(name, prefix) && (prefix != "" || !ordinaryVariable.MatchString(name+"="+value))
		})
	}
	for _, variable := range container.Env {
		secret := variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil
		for _, reference := range variableReference.FindAllStringSubmatch(variable.Value, -1) {
			secret = secret || isSecret(reference[1], "")
		}
		named[variable.Name], found = secret, found || secret
	}
	if !found {
		return nil
	}
	return isSecret
}

// secretUse is a Secret that a container refers to. With no keys, it gets them all.
type secretUse struct {
	name string
	keys []corev1.KeyToPath
}

func (m member) secretUses() (uses []secretUse) {
	for _, variable := range m.spec.Env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			uses = append(uses, secretUse{from.SecretKeyRef.Name, []corev1.KeyToPath{{Key: from.SecretKeyRef.Key}}})
		}
	}
	for _, source := range m.spec.EnvFrom {
		if source.SecretRef != nil {
			uses = append(uses, secretUse{name: source.SecretRef.Name})
		}
	}
	for _, mount := range m.spec.VolumeMounts {
		volume := volumeOf(&m.pod.Spec, mount)
		if volume.Secret != nil {
			uses = append(uses, secretUse{volume.Secret.SecretName, volume.Secret.Items})
		}
		for _, source := range cmp.Or(volume.Projected, &corev1.ProjectedVolumeSource{}).Sources {
			if source.Secret != nil {
				uses = append(uses, secretUse{source.Secret.Name, source.Secret.Items})
			}
		}
	}
	return uses
}

// StoredSecrets implements [runtime.SecretStore]. The shipped Roles do not allow it.
func (c *Cluster) StoredSecrets(ctx context.Context, target *runtime.Container, use func(key string, value []byte)) error {
	m, err := c.current(ctx, target)
	if err != nil {
		return err
	}
	uses := m.secretUses()
	if len(uses) == 0 {
		return errors.New("they are not kept in Secrets")
	}
	var failure error
	stored := map[string]*corev1.Secret{}
	for _, used := range uses {
		if stored[used.name] == nil {
			stored[used.name] = &corev1.Secret{}
			err := c.decode(ctx, request{verb: "get", resource: "secrets", namespace: m.pod.Namespace, name: used.name}, stored[used.name])
			failure = cmp.Or(failure, err)
		}
		for key, value := range stored[used.name].Data {
			if len(used.keys) == 0 || slices.ContainsFunc(used.keys, func(item corev1.KeyToPath) bool { return item.Key == key }) {
				use(key, value)
			}
		}
	}
	return failure
}

// PublicEnv implements [runtime.SecretStore]. It reads the ConfigMaps of envFrom.
func (c *Cluster) PublicEnv(ctx context.Context, target *runtime.Container) (env []string) {
	m, err := c.current(ctx, target)
	if err != nil {
		return nil
	}
	for _, source := range m.spec.EnvFrom {
		if source.ConfigMapRef == nil {
			continue
		}
		var stored corev1.ConfigMap
		// Without it, more is masked than need be, which is no reason to fail.
		_ = c.decode(ctx, request{verb: "get", resource: "configmaps", namespace: m.pod.Namespace, name: source.ConfigMapRef.Name}, &stored)
		for key, value := range stored.Data {
			env = append(env, source.Prefix+key+"="+value)
		}
	}
	return env
}
