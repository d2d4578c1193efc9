package servers

import (
	"os/exec"
	"syscall"
)

// signalWhenOrphaned covers a test that times out or is killed, and so runs no cleanup.
func signalWhenOrphaned(cmd *exec.Cmd, signal syscall.Signal) {
	cmd.SysProcAttr.Pdeathsig = signal
}
