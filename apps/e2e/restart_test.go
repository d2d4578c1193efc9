package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
)

func TestSIGTERMFinishesTheCallInFlightAndStartsNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t, "BATCH_SIZE=10")
	s.AddUsers(30)
	s.AddCampaign("terms")

	call := s.holdCall(2)
	serve := s.start("serve")
	call.await()
	serve.signal(syscall.SIGTERM)
	serve.awaitOutput("msg=stopping")
	call.accept()
	serve.wantExit(0)
	s.WantCounts("terms", "sending sent=20 pending=10")
	s.wantOneCopyEach(20)

	s.serveUntilIdle().wantExit(0)
	s.WantCounts("terms", "done sent=30")
	s.wantOneCopyEach(30)
}

func TestServeRidesOutARestartOfPostgreSQL(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	s := emptySite(t, database.URL, "BATCH_SIZE=10").migrated()
	s.AddUsers(100)
	s.AddCampaign("terms")
	// With the log closed, only the process's own memory of the answer can make that batch sent.
	s.box.OnLogs(func() sandbox.Answer { return sandbox.Answer{Status: http.StatusUnauthorized} })

	call := s.holdCall(3)
	serve := s.serveUntilIdle()
	call.await()
	database.Crash()
	call.accept()
	serve.awaitOutput("level=ERROR")
	database.Start()
	s.Pool.Reset()

	serve.wantExit(0)
	s.WantCounts("terms", "done sent=100")
	s.wantOneCopyEach(100)
	s.wantOneReport("sent: 100")
}

func TestServeWaitsOutARestartOfRedisAndKeepsItsBlocklist(t *testing.T) {
	t.Parallel()
	server := testenv.Redis(t)
	s := newSite(t, "BATCH_SIZE=10", "REDIS_URL="+server.URL)
	options, err := redis.ParseURL(server.URL)
	s.Check(err)
	client := redis.NewClient(options)
	s.Check(client.SAdd(t.Context(), filter.RedisKey, "blocked.example").Err())
	s.Check(client.Close())
	s.AddUsers(99)
	s.AddUser("last@blocked.example", "Last")
	s.AddCampaign("terms")

	call := s.holdCall(2)
	serve := s.serveUntilIdle()
	call.await()
	server.Stop()
	// The last reading is reused for a moment, and the run must not end within it.
	s.box.OnSend(func(sandbox.Call) sandbox.Answer { return sandbox.Answer{Status: http.StatusTooManyRequests} })
	call.accept()
	serve.awaitOutput("lane held")
	s.box.OnSend(nil)
	s.await("a second look at Redis", func() bool { return serve.hasExited() || strings.Count(serve.output(), "lane held") > 1 })
	s.WantCounts("terms", "sending sent=20 pending=80")
	server.Start() // empty

	serve.wantExit(0)
	s.WantCounts("terms", "done sent=99 skipped=1")
	s.wantOneCopyEach(99)
	s.wantOneReport("blocked_domain: 1")
}
