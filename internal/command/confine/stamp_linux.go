package confine

import (
	"time"

	"golang.org/x/sys/unix"
)

// clockTick is well above the step of the clock that dates files. Two changes within one step get the same time.
const clockTick = 100 * time.Millisecond

// stamper returns a function that stamps the directories of a workspace. It goes
// by the time of change, which no program can set. It trusts that time only on a
// local file system: a network or FUSE one may report an old time, or none.
func stamper(workspace string) func(dir string) stamp {
	var system unix.Statfs_t
	var root unix.Stat_t
	local := false
	if unix.Statfs(workspace, &system) == nil && unix.Stat(workspace, &root) == nil {
		switch uint32(system.Type) {
		case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC:
			local = true
		}
	}
	settled := time.Now().Add(-clockTick).UnixNano()
	return func(dir string) stamp {
		var info unix.Stat_t
		if !local || unix.Lstat(dir, &info) != nil || info.Dev != root.Dev {
			return stamp{}
		}
		if wholeSeconds := info.Ctim.Nsec == 0; wholeSeconds || info.Ctim.Nano() > settled {
			return stamp{}
		}
		return stamp{inode: info.Ino, changed: info.Ctim.Nano()}
	}
}
