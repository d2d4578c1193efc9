// Withservers runs a command beside PostgreSQL and moto. Run it through scripts/with-servers.sh, which finds or installs them.
package main

import (
	"cmp"
	"context"
	"flag"
	"os"
	"os/exec"
	"syscall"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

func main() { servers.Main("with-servers", run) }

func run(t *servers.Script) {
	durable := flag.Bool("durable", false, "keep fsync on and count statements")
	motoPath := flag.String("moto", "", "`path` of moto_server, if it is wanted")
	flag.Parse()

	// What an interrupted test leaves behind goes with the rest. PostgreSQL's user must be able to pass.
	dir := servers.TempDir(t)
	t.Check(os.Chmod(dir, 0o755))
	t.Check(os.Setenv("TMPDIR", dir))

	// moto is slow to start, so it does so meanwhile.
	var moto *servers.Process
	if *motoPath != "" && os.Getenv("DRUMBEAT_TEST_AWS_URL") == "" {
		program := servers.Program{Path: *motoPath, Env: os.Environ(), StopSignal: syscall.SIGKILL}
		moto = program.With(servers.AWSEnv(servers.NoAWS)...).Start(t, "-H", "127.0.0.1", "-p", "0")
	}
	if os.Getenv("DRUMBEAT_TEST_DATABASE_URL") == "" {
		postgres := servers.Postgres(t, servers.PostgresOptions{Durable: *durable, CountStatements: *durable})
		t.Check(os.Setenv("DRUMBEAT_TEST_DATABASE_URL", postgres.URL))
	}
	if moto != nil {
		t.Check(os.Setenv("DRUMBEAT_TEST_AWS_URL", moto.AwaitLog(`(http://127\.0\.0\.1:[1-9]\d*)\D`)))
	}

	// Ctrl-C reaches the command by itself, and it keeps its servers while it shuts down.
	cmd := exec.CommandContext(context.Background(), flag.Arg(0), flag.Args()[1:]...)
	cmd.Env = append(os.Environ(), servers.AWSEnv(cmp.Or(os.Getenv("DRUMBEAT_TEST_AWS_URL"), servers.NoAWS))...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	t.Check(cmd.Start())
	_ = cmd.Wait() // ProcessState has the result
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		t.Exit(128 + int(status.Signal()))
	}
	t.Exit(cmd.ProcessState.ExitCode())
}
