package policy

import (
	"slices"

	"github.com/hostmcp/hostmcp/internal/files/glob"
)

// SecretRules returns the rules that stand for the request's SecretPaths.
func (r Request) SecretRules() []BlockedPath {
	var rules []BlockedPath
	for _, secret := range r.SecretPaths {
		rules = append(rules, BlockedPath{Container: r.Target, Pattern: glob.Escape(secret), Reason: "secret_volume"})
	}
	return rules
}

// secretRule returns the rule for the secret volume that holds a path, or nil.
func secretRule(req Request, names []string) *BlockedPath {
	i := slices.IndexFunc(req.SecretPaths, func(secret string) bool { return hasPathPrefix(names, splitNames(secret)) })
	if i < 0 || blockPlaceOf(req.Action) != placeContainer {
		return nil
	}
	blocked := req.SecretRules()[i]
	blocked.Path = req.Path
	return &blocked
}
