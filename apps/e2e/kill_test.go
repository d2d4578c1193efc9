package e2e

import (
	"fmt"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

// A killed call is settled in under ten seconds. The spare attempts are for a batch that happens to be hit again and again.
var quickSettling = []string{"SEND_TIMEOUT=5s", "SETTLE=3s", "MAX_ATTEMPTS=20"}

var (
	neverTaken         = sandbox.Answer{HangUp: true}
	takenButUnanswered = sandbox.Answer{Accept: true, HangUp: true}
)

func TestTwelveKillsAndADatabaseCrashMissAndDoubleNobody(t *testing.T) {
	t.Parallel()
	database := testenv.Postgres(t)
	// The sandbox searches its log person by person, so with full batches a look-up could outlast SEND_TIMEOUT.
	s := emptySite(t, database.URL, quickSettling...).migrated().with("BATCH_SIZE=20")
	s.AddUsers(1_200)
	s.Exec(gatesSQL)
	s.AddCampaign("terms", testsite.Columns{"audience_sql": "SELECT id FROM users WHERE id <> 600 OR gate(1)"})

	s.killAtGate("1") // reading the audience
	s.killAtGate("2") // with most of the snapshot written
	s.WantCounts("terms", "extracting")
	s.killInCall(1, neverTaken) // before the log has any call to prove itself with
	s.killInCall(4, takenButUnanswered)
	s.killBetweenCalls()
	s.killAtGate("3") // recording an answer
	s.killInCall(5, neverTaken)

	call := s.holdCall(4)
	serve := s.serveUntilIdle()
	call.await()
	database.Crash()
	call.accept()
	serve.awaitOutput("level=ERROR")
	serve.kill() // with an answer that it has had nowhere to record
	database.Start()
	s.Pool.Reset()

	s.killInCall(1, takenButUnanswered)
	s.killBetweenCalls()
	s.killInCall(6, takenButUnanswered)
	s.killInCall(3, neverTaken)

	s.serveUntilIdle().wantExit(0)
	s.WantCounts("terms", "done sent=1200")
	s.wantOneCopyEach(1_200)
	s.wantOneReport("sent: 1,200")
}

func TestThreeKillsInSmallBatchesLeaveOneCopyEach(t *testing.T) {
	t.Parallel()
	s := newSite(t, quickSettling...).with("BATCH_SIZE=5")
	s.AddUsers(50)
	s.AddCampaign("terms")

	s.killInCall(2, takenButUnanswered)
	s.killBetweenCalls()
	s.killInCall(2, neverTaken)

	s.serveUntilIdle().wantExit(0)
	s.WantCounts("terms", "done sent=50")
	s.wantOneCopyEach(50)
}

// A gate stops serve in the middle of a statement, for as long as the test holds the lock of that number.
const gatesSQL = `
	CREATE FUNCTION gate(number bigint) RETURNS boolean LANGUAGE sql AS 'SELECT true FROM pg_advisory_xact_lock_shared(number)';
	CREATE FUNCTION gate_trigger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM gate(TG_ARGV[0]::bigint); RETURN NEW; END';
	CREATE TRIGGER storing BEFORE INSERT ON drumbeat.batches FOR EACH ROW WHEN (NEW.id = 40) EXECUTE FUNCTION gate_trigger(2);
	CREATE TRIGGER recording BEFORE UPDATE ON drumbeat.batches FOR EACH ROW WHEN (NEW.state = 'sent') EXECUTE FUNCTION gate_trigger(3)`

func (s *site) killAtGate(number string) {
	s.T.Helper()
	open := s.inOpenTransaction(`SELECT pg_advisory_xact_lock(` + number + `)`)
	serve := s.serveUntilIdle()
	s.awaitSQL(`EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)`)
	serve.kill()
	open()
	// Until the server sees that its client has gone, the snapshot counts as still being taken.
	s.awaitSQL(`NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory')`)
}

func (s *site) killInCall(nth int64, fate sandbox.Answer) {
	s.T.Helper()
	call := s.holdCall(nth)
	serve := s.serveUntilIdle()
	call.await()
	serve.kill()
	call.answer(fate)
}

// killBetweenCalls slows the pace, and strikes once a call has been recorded.
func (s *site) killBetweenCalls() {
	s.T.Helper()
	const accepted = `(SELECT count(*) FROM drumbeat.batches WHERE reason = 'accepted')`
	before := s.Text(`SELECT ` + accepted)
	serve := s.with(fmt.Sprintf("PACE=%s/s", s.Text(`SELECT max(size) FROM drumbeat.batches`))).serveUntilIdle()
	s.awaitSQL(accepted + ` > ` + before)
	serve.kill()
}
