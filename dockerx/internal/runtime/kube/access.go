package kube

import (
	"context"
	"encoding/json"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
)

// parallelReviews bounds the questions that are put to a cluster at once.
const parallelReviews = 8

var _ runtime.AccessChecker = (*Cluster)(nil)

// rights are what each Role of docs/kubernetes/roles.yaml grants.
var rights = map[runtime.Role][]request{
	runtime.RoleRead: {
		{verb: "get", resource: "pods"}, {verb: "list", resource: "pods"}, {verb: "get", resource: "pods/log"}, {verb: "list", resource: "events"},
	},
	runtime.RoleExec: {{verb: "get", resource: "pods/exec"}, {verb: "create", resource: "pods/exec"}, {verb: "get", resource: "configmaps"}},
	runtime.RoleRestart: {
		{verb: "get", group: "apps", resource: "replicasets"},
		{verb: "get", group: "apps", resource: "deployments"}, {verb: "patch", group: "apps", resource: "deployments"},
		{verb: "get", group: "apps", resource: "statefulsets"}, {verb: "patch", group: "apps", resource: "statefulsets"},
		{verb: "get", group: "apps", resource: "daemonsets"}, {verb: "patch", group: "apps", resource: "daemonsets"},
	},
}

// accessReview is a SelfSubjectAccessReview, which any user may create. It stores nothing.
type accessReview struct {
	Spec struct {
		Attributes struct {
			Namespace   string `json:"namespace"`
			Verb        string `json:"verb"`
			Group       string `json:"group"`
			Resource    string `json:"resource"`
			Subresource string `json:"subresource"`
		} `json:"resourceAttributes"`
	} `json:"spec"`
	Status struct {
		Allowed bool `json:"allowed"`
	} `json:"status,omitzero"`
}

// MissingRights implements [runtime.AccessChecker].
func (c *Cluster) MissingRights(ctx context.Context, namespace string, role runtime.Role) (missing []string, _ error) {
	needed := rights[role]
	allowed := make([]bool, len(needed))
	reviews, ctx := errgroup.WithContext(ctx)
	reviews.SetLimit(parallelReviews)
	for i, r := range needed {
		r.namespace = namespace
		reviews.Go(func() (err error) {
			allowed[i], err = c.may(ctx, r)
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return nil, err
	}
	for i, r := range needed {
		if !allowed[i] {
			missing = append(missing, r.verb+" "+r.resource)
		}
	}
	return missing, nil
}

func (c *Cluster) may(ctx context.Context, r request) (bool, error) {
	var review accessReview
	asked := &review.Spec.Attributes
	asked.Namespace, asked.Verb, asked.Group = r.namespace, r.verb, r.group
	asked.Resource, asked.Subresource, _ = strings.Cut(r.resource, "/")
	body, err := json.Marshal(review)
	if err != nil {
		return false, err
	}
	err = c.decode(ctx, request{verb: "create", resource: "apis/authorization.k8s.io/v1/selfsubjectaccessreviews", body: body}, &review)
	return review.Status.Allowed, err
}
