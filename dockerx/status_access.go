package dockerx

import (
	"context"
	"errors"
	"slices"

	"github.com/hostmcp/hostmcp/dockerx/internal/runtime"
	"github.com/hostmcp/hostmcp/policy"
)

// Access says what a cluster's credentials lack of one Role, in one namespace.
type Access struct {
	// Cluster and Namespace are as in [Config.Clusters].
	Cluster, Namespace string
	// Role is one of those that the manual ships, such as "hostmcp-read".
	Role string
	// Missing holds verbs with their resources, such as "get pods/log". It is empty if all is granted.
	Missing []string
}

// CheckAccess asks each cluster that rules reach about the Roles that their permissions need.
// Like [Backend.Census], it is for the person on the host, and may return some with an error.
func (b *Backend) CheckAccess(ctx context.Context, rules *policy.Evaluator) ([]Access, error) {
	may, roles := rules.Config().Permissions, []runtime.Role{runtime.RoleRead}
	// Logs need it too: the values of a container's Secrets are learned by a command.
	if may.Exec || may.Files || may.Write || may.Stats || may.Logs {
		roles = append(roles, runtime.RoleExec)
	}
	if may.Lifecycle {
		roles = append(roles, runtime.RoleRestart)
	}
	providers := b.reachable(rules)
	found, errs := make([][]Access, len(providers)), make([]error, len(providers))
	inParallel(providers, func(i int, p provider) {
		found[i], errs[i] = p.access(ctx, b.config.Clusters[p.name].Namespaces, roles)
	})
	return slices.Concat(found...), errors.Join(errs...)
}

func (p provider) access(ctx context.Context, namespaces []string, roles []runtime.Role) (found []Access, _ error) {
	checker, ok := p.runtime.(runtime.AccessChecker)
	if !ok {
		return nil, nil
	}
	for _, namespace := range namespaces {
		for _, role := range roles {
			missing, err := checker.MissingRights(ctx, namespace, role)
			if err != nil {
				return found, err
			}
			found = append(found, Access{p.name, namespace, string(role), missing})
		}
	}
	return found, nil
}
