//go:build unix

package mounts

import "golang.org/x/sys/unix"

func lstat(path string) (stamp, error) {
	var info unix.Stat_t
	if err := unix.Lstat(path, &info); err != nil {
		return stamp{}, err
	}
	id := fileID{uint64(info.Dev), info.Ino} //nolint:unconvert // the type of Dev differs between systems
	return stamp{id, info.Ctim.Nano(), info.Mode&unix.S_IFMT == unix.S_IFLNK}, nil
}
