//go:build !linux

package servers

import (
	"os/exec"
	"syscall"
)

// signalWhenOrphaned does nothing: only Linux tells a child of its parent's death.
func signalWhenOrphaned(*exec.Cmd, syscall.Signal) {}
