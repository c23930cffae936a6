package dbtest

import (
	"os"
	"syscall"
)

// serverAttributes makes a server end with the tests, even if they crash. Servers
// refuse to run as root, so root hands the folder and the process to nobody.
func serverAttributes(folder string) (*syscall.SysProcAttr, error) {
	attributes := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		return attributes, nil
	}
	const nobody = 65534
	attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return attributes, os.Chown(folder, nobody, nobody)
}
