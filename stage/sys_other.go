//go:build !linux

package stage

// BeingWritten reports whether some process has the file open for writing, where the system tells.
func BeingWritten(string) bool { return false }

func setDirect(File, bool) bool { return false }
