//go:build unix && !linux && !darwin

package proc

import "errors"

// processTable is not available here, so a tree is its first process group alone.
func processTable() ([]processInfo, error) { return nil, errors.ErrUnsupported }
