package hostmcp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hostmcp/hostmcp/dockerx"
	"github.com/hostmcp/hostmcp/policy"
)

const (
	// readRole is the Role that every tool needs.
	readRole = "hostmcp-read"
	execRole = "hostmcp-exec"
)

// checkAccess names the verbs that the policy's permissions need and a cluster does not grant.
func (d doctor) checkAccess(ctx context.Context, backend *dockerx.Backend, rules *policy.Evaluator) {
	ctx, cancel := context.WithTimeout(ctx, containersTimeout)
	defer cancel()
	all, err := backend.CheckAccess(ctx, rules)
	for _, access := range all {
		place := access.Cluster + "/" + access.Namespace
		lack := fmt.Sprintf("%s: the credentials may not %s", place, strings.Join(access.Missing, ", "))
		bind := fmt.Sprintf("Bind the Role %s of docs/kubernetes/roles.yaml in that namespace", access.Role)
		switch {
		case len(access.Missing) == 0:
			d.okf("rbac", "%s: the credentials have the rights of %s", place, access.Role)
		case access.Role == readRole:
			d.fail("rbac", errors.New(lack), bind+".")
		case access.Role == execRole:
			d.warn("rbac", lack, bind+". Commands, files and stats need it, and so does masking the values of Secrets in logs. A Role with resourceNames is not seen here.")
		default:
			d.warn("rbac", lack, bind+", or turn off the security.permissions that need it. A Role with resourceNames is not seen here.")
		}
	}
	if err != nil {
		d.warn("rbac", "not all rights were checked: "+err.Error(), "Run `hostmcp doctor` again once that is mended.")
	}
}
