package mounts

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// basicInfo is FILE_BASIC_INFO, the only structure that holds a file's change time.
type basicInfo struct {
	created, accessed, written, changed windows.Filetime
	attributes, _                       uint32
}

func lstat(path string) (stamp, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return stamp{}, err
	}
	file, err := windows.CreateFile(name, windows.FILE_READ_ATTRIBUTES, windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE|windows.FILE_SHARE_DELETE,
		nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS|windows.FILE_FLAG_OPEN_REPARSE_POINT, 0)
	if err != nil {
		return stamp{}, err
	}
	defer windows.CloseHandle(file) //nolint:errcheck // nothing was written
	var info windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(file, &info); err != nil {
		return stamp{}, err
	}
	var basic basicInfo
	if err := windows.GetFileInformationByHandleEx(file, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic))); err != nil {
		return stamp{}, err
	}
	symlink := false
	if basic.attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0 { // cloud placeholders have it too
		_, err := os.Readlink(path)
		symlink = err == nil
	}
	id := fileID{uint64(info.VolumeSerialNumber), uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow)}
	return stamp{id, basic.changed.Nanoseconds(), symlink}, nil
}
