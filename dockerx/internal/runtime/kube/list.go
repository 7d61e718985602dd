package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

const (
	pageSize = 500
	//doc:limit Kubernetes | Containers in a listing of one cluster | The rest are left out, and the result says so
	maxListed = 20_000
	//doc:limit Kubernetes | Pods or events that one request looks through in a namespace | The call fails, or says what is missing
	maxScanned = 50_000
)

var errListCut = fmt.Errorf("it has more than %d containers: name a pod or workload directly, or configure fewer namespaces", maxListed)

// List implements [runtime.Runtime]. A namespace that is refused does not hide the others.
//
// A summary has no labels. Those of Compose decide what belongs to the workspace,
// and a pod could carry them too.
func (c *Cluster) List(ctx context.Context, all bool) ([]runtime.Summary, error) {
	var summaries []runtime.Summary
	var gaps []error
	for _, namespace := range c.config.Namespaces {
		err := c.eachPod(ctx, namespace, func(pod *corev1.Pod) error {
			for _, spec := range containersOf(&pod.Spec) {
				if m, _ := memberOf(pod, spec.Name); all || m.state() == stateRunning || m.state() == stateRestarting {
					if len(summaries) == maxListed {
						return errListCut
					}
					summaries = append(summaries, c.summary(m))
				}
			}
			return nil
		})
		gaps = append(gaps, err)
		if errors.Is(err, errListCut) || errors.Is(err, runtime.ErrUnavailable) || ctx.Err() != nil {
			break
		}
	}
	slices.SortStableFunc(summaries, func(a, b runtime.Summary) int { return cmp.Compare(b.Created, a.Created) })
	return summaries, errors.Join(gaps...)
}

func (c *Cluster) summary(m member) runtime.Summary {
	return runtime.Summary{
		Runtime: c, ID: m.address().id(), Name: c.name(m.pod, m.spec.Name), Instance: c.instance(m),
		Image: m.spec.Image, State: m.state(), Status: m.statusText(), Created: m.pod.CreationTimestamp.Unix(), Ports: portsOf(m.spec),
	}
}

func portsOf(spec corev1.Container) (ports []string) {
	for _, port := range spec.Ports {
		ports = append(ports, fmt.Sprintf("%d/%s", port.ContainerPort, strings.ToLower(string(cmp.Or(port.Protocol, corev1.ProtocolTCP)))))
	}
	return ports
}

func (c *Cluster) eachPod(ctx context.Context, namespace string, use func(*corev1.Pod) error) error {
	return eachItem(ctx, c, request{resource: "pods", namespace: namespace, query: url.Values{}}, use)
}

// eachItem lists a resource page by page, and holds one item at a time.
func eachItem[T any](ctx context.Context, c *Cluster, r request, use func(*T) error) error {
	r.verb = "list"
	r.query.Set("limit", strconv.Itoa(pageSize))
	for scanned := 0; ; scanned++ { // an empty page counts too, so that no server can keep us here
		response, err := c.send(ctx, r)
		if err != nil {
			return err
		}
		var stopped error
		next, err := readPage(response.Body, func(item *T) bool {
			scanned++
			stopped = use(item)
			return stopped == nil && scanned <= maxScanned
		})
		_ = response.Body.Close()
		switch {
		case stopped != nil:
			return stopped
		case scanned > maxScanned:
			return fmt.Errorf("namespace %s has more than %d %s: name a pod directly", r.namespace, maxScanned, r.resource)
		case err != nil:
			return c.unreachable(ctx, fmt.Errorf("its list of %s was cut short or is not Kubernetes': %w", r.resource, err))
		case next == "":
			return nil
		}
		r.query.Set("continue", next)
	}
}

// readPage passes on the items of a JSON list while more returns true. It returns the next page's token.
func readPage[T any](body io.Reader, more func(*T) bool) (next string, err error) {
	limited := &io.LimitedReader{R: body, N: maxObjectBytes}
	decoder := json.NewDecoder(limited)
	if token, err := decoder.Token(); token != json.Delim('{') {
		return "", cmp.Or(err, errors.New("it is no object"))
	}
	var metadata metav1.ListMeta
	for decoder.More() {
		key, err := decoder.Token()
		switch {
		case err != nil:
		case key == "metadata":
			err = decoder.Decode(&metadata)
		case key == "items":
			err = readItems(decoder, func(item *T) bool {
				limited.N = maxObjectBytes
				return more(item)
			})
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return "", err
		}
	}
	_, err = decoder.Token()
	return metadata.Continue, err
}

func readItems[T any](decoder *json.Decoder, more func(*T) bool) error {
	token, err := decoder.Token()
	if err != nil || token == nil {
		return err
	}
	if token != json.Delim('[') {
		return errors.New("its items are no array")
	}
	for decoder.More() {
		item := new(T)
		if err := decoder.Decode(item); err != nil {
			return err
		}
		if !more(item) {
			return errors.New("the rest was not read")
		}
	}
	_, err = decoder.Token()
	return err
}
