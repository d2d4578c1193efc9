package testenv

import (
	"os/exec"
	"syscall"
)

// signalWhenOrphaned covers a test that times out or is killed, and so runs no cleanup.
func signalWhenOrphaned(cmd *exec.Cmd, signal syscall.Signal) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = signal
}
