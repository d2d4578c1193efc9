package e2e

import (
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
)

func TestBadSettingStopsStartUpAndIsNamed(t *testing.T) {
	t.Parallel()
	const password = "hunter2-hunter2"
	s := newSite(t)
	s.AddUsers(1)
	s.AddCampaign("terms")
	for _, setting := range []string{
		"PACE=fast", "CONCURRENCY=0", "BATCH_SIZE=1001", "SEND_TIMEOUT=20", "MAILGUN_API_KEY=", "MAILGUN_URL=127.0.0.1", "DATABASE_URL=",
		"DATABASE_URL=postgres://app:" + password + "@127.0.0.1:port/app",
		"DATABASE_URL=" + strings.Replace(s.URL, "/drumbeat_test_", "/no_such_", 1),
		"REDIS_URL=http://:" + password + "@127.0.0.1:0",
	} {
		name, _, _ := strings.Cut(setting, "=")
		serve := s.with(setting).serveUntilIdle().wantExit(1)
		if serve.wantOutput("DRUMBEAT_" + name); strings.Contains(serve.output(), password) {
			t.Errorf("the error for %s shows the password", name)
		}
	}
	s.WantCounts("terms") // no run
}

func TestServeWithoutTheSchemaSaysToMigrate(t *testing.T) {
	t.Parallel()
	emptySite(t, testenv.Database(t)).start("serve").wantExit(1).wantOutput("drumbeat migrate")
}

func TestSIGTERMWhileConnectingIsACleanExit(t *testing.T) {
	t.Parallel()
	silent, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = silent.Close() })
	s := emptySite(t, "postgres://app@"+silent.Addr().String()+"/app?sslmode=disable&connect_timeout=600")

	serve := s.start("serve")
	s.Check(silent.SetDeadline(time.Now().Add(patience)))
	conn, err := silent.Accept()
	s.Check(err)
	t.Cleanup(func() { _ = conn.Close() })
	serve.signal(syscall.SIGTERM)
	serve.wantExit(0)
}
