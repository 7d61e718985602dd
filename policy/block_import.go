package policy

import "errors"

func (b *PathBlocker) addImports(cfg BlockerConfig) error {
	if cfg.Import.Enabled {
		return errors.New("importing blocked paths is not built yet")
	}
	return nil
}
