package notify_test

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func handle(site *testsite.Site, id, source, body string) {
	site.T.Helper()
	site.Check(site.Steps.Notifier.Handle(site.T.Context(), queue.Delivery{ID: id, Body: body, ReceiveCount: 6, Source: source}))
	site.Flush()
}

func wantStored(site *testsite.Site, letters int) {
	site.T.Helper()
	if got := site.Text(`SELECT count(*) FROM drumbeat.dead_letters`); got != fmt.Sprint(letters) {
		site.T.Fatalf("%s dead letters are stored, want %d", got, letters)
	}
}

func TestDeadLetterAlertSaysWhatFailedAndHowToMendIt(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(3)
	site.AddCampaign("terms")
	site.Box.OnSend(func(sandbox.Call) sandbox.Answer {
		return sandbox.Answer{Status: 503, Body: "<b>no room</b> for user1@example.com"}
	})
	site.RunUntil(func() bool { return len(site.SlackPostsWith("Dead letter from")) > 0 })
	site.WantSlack("Dead letter from the email queue", "receive count 6", `"terms"`, "run 1", "batch 1, of 3 people",
		"Last error: Mailgun answered 503: &lt;b&gt;no room&lt;/b&gt; for [address]", "drumbeat redrive --run 1")

	var ticket ledger.Ticket
	site.Check(site.Pool.QueryRow(t.Context(), `SELECT id, run_id, generation FROM drumbeat.batches`).Scan(&ticket.BatchID, &ticket.RunID, &ticket.Generation))
	handle(site, "a repeat", "drumbeat-email.fifo", ticket.Body())
	wantStored(site, 1)
	site.WantSlack("Dead letter from")
}

func TestUnreadableBodyIsShownRawEscapedAndCutToFit(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	for i, c := range []struct{ source, body, label, shown string }{
		{"drumbeat-email.fifo", "<!channel> & co", "email", "&lt;!channel&gt; &amp; co"},
		{"my-email-site-extract-dlq", "\x00\xff{", "extract", "\uFFFD\uFFFD{"},
		{"email", strings.Repeat("&", 1<<20), "email", "&amp;&amp;…"},
		{"other-dlq.fifo", `{"run_id":99,"batch_id":1}`, "other", `{"run_id":99,"batch_id":1}`},
		{"extract", "", "extract", "Body: \n"},
	} {
		site.Clock.Advance(time.Hour)
		for range 2 {
			handle(site, fmt.Sprint(i), c.source, c.body)
		}
		wantStored(site, i+1)
		site.WantSlack("from the "+c.label+" queue", "receive count 6", c.shown, "drumbeat resolve --all")
		if length := utf8.RuneCountInString(site.Box.SlackPosts()[i]); length >= 4000 {
			t.Errorf("a post has %d characters", length)
		}
	}
}

func TestManyDeadLettersMakeOneAlertAndACount(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	for i := range 25 {
		handle(site, fmt.Sprint(i), "email", "junk")
		site.Clock.Advance(time.Minute)
	}
	for range 4 {
		site.Tick()
		site.Clock.Advance(10 * time.Minute)
	}
	wantStored(site, 25)
	site.WantSlack("More dead letters from the email queue", ": 24.", "drumbeat resolve --all")
	if posts := len(site.Box.SlackPosts()); posts != 2 {
		t.Errorf("%d posts, want the alert and the count", posts)
	}
}

func TestWithTheDatabaseDownSlackIsToldAndTheMessageStays(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	cutOff := site.NewProcess(app.Options{Environ: []string{"DRUMBEAT_DATABASE_URL=postgres://drumbeat:hunter2hunter2@" + closedAddress(t) + "/db"}})
	letters := site.Queues[app.DeadLetterQueue]
	ticket := ledger.Ticket{RunID: 7, BatchID: 9, UserIDs: []string{"1", "2"}}
	site.Check(letters.Publish(t.Context(), []queue.Message{{Body: ticket.Body()}}))

	// Slack misses the first try, and must not hear of the third.
	for _, slack := range []sandbox.Answer{{Status: 500}, {}, {}} {
		site.Box.OnSlack(func(string) sandbox.Answer { return slack })
		delivery, ok, err := letters.Receive(t.Context())
		if site.Check(err); !ok || queue.Process(t.Context(), letters, delivery, cutOff.Steps.Notifier.Handle) == nil {
			t.Fatal("the message did not stay in its queue")
		}
		site.Clock.Advance(2 * time.Minute)
	}
	site.WantSlack("the database could not store", "Run 7, batch 9, of 2 people", "drumbeat status")
	if len(site.SlackPostsWith("hunter2")) > 0 {
		t.Error("Slack was told the password")
	}
	site.Tick()
	if wantStored(site, 1); letters.Len() != 0 {
		t.Error("the message is still queued once it is stored")
	}
}

// closedAddress is that of a server of the test's own, which hangs up on everyone.
func closedAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}
