package stage

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// descriptor is a file of the operating system, or a wrapper of one.
type descriptor interface{ Fd() uintptr }

// BeingWritten reports whether some process on this machine has the file open for writing,
// which is when the kernel refuses a read lease. It grants one only to the file's owner or root.
func BeingWritten(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close() // gives the lease back
	var volume unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &volume) != nil {
		return false
	}
	switch uint32(volume.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC: // these refuse leases for other reasons too
		return false
	}
	_, err = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}

// setDirect turns the page cache off or on for a file's writes, and reports whether it could.
func setDirect(f File, direct bool) bool {
	file, ok := f.(descriptor)
	if !ok {
		return false
	}
	var volume unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &volume) != nil || volume.Type == unix.TMPFS_MAGIC { // which is nothing but page cache
		return false
	}
	flags, err := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0)
	if flags &^= unix.O_DIRECT; direct {
		flags |= unix.O_DIRECT
	}
	if err == nil {
		_, err = unix.FcntlInt(file.Fd(), unix.F_SETFL, flags)
	}
	return err == nil
}
