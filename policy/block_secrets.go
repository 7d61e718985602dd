package policy

import "github.com/hostmcp/hostmcp/internal/files/glob"

// secretRule returns the rule for the secret volume that holds a path, or nil.
func secretRule(req Request, names []string) *BlockedPath {
	if blockPlaceOf(req.Action) != placeContainer {
		return nil
	}
	for _, secret := range req.SecretPaths {
		if hasPathPrefix(names, splitNames(secret)) {
			return &BlockedPath{Container: req.Target, Pattern: glob.Escape(secret), Reason: "secret_volume", Path: req.Path}
		}
	}
	return nil
}
