package schema_test

// testdata/version10 was made once, by commit 9fcd78c, and is never made again. A testsite
// with 48 users and batches of 2 was led into each state in runs_test.go, and stopped.
//
//	rows.sql      is pg_dump --data-only --column-inserts of the drumbeat schema
//	calls.jsonl   is each call that the sandbox accepted
//	outside.json  is the bodies left in the queues, and the secret of a made-up API key

import (
	"bytes"
	"encoding/json"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

const (
	fixtureDir     = "testdata/version10/"
	fixtureVersion = 10
	fixtureUsers   = 48
)

// outside is what the release left that is in neither the database nor the provider.
type outside struct {
	StoppedAt      time.Time `json:"stopped_at"`
	APIKey         string    `json:"api_key"`
	Batches        []string  `json:"batches"`
	SingleMessages []string  `json:"single_messages"`
}

// upgraded is today's code, just migrated, at the moment when the release stopped.
type upgraded struct {
	*testsite.Site
	outside
}

func upgrade(t *testing.T) upgraded {
	t.Helper()
	url := testenv.Database(t)
	old := testsite.Connect(t, url, nil)
	old.Exec(`CREATE SCHEMA drumbeat;
		CREATE TABLE drumbeat.migrations (version integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())`)
	for i, file := range migrationFiles(t)[:fixtureVersion] {
		old.Exec(readFile(t, file))
		old.Exec(`INSERT INTO drumbeat.migrations (version) VALUES ($1)`, i+1)
	}
	old.Exec(readFile(t, fixtureDir+"rows.sql"))

	site := upgraded{Site: testsite.NewAt(t, url, testsite.WithGateway("BATCH_SIZE=2")...)}
	site.AddUsers(fixtureUsers)
	site.Check(json.Unmarshal([]byte(readFile(t, fixtureDir+"outside.json")), &site.outside))
	site.replayCalls(readFile(t, fixtureDir+"calls.jsonl"))
	site.advanceTo(site.StoppedAt)
	site.publish(site.Queues["email"], site.Batches)
	site.publish(site.Queues[app.SinglesQueue("email")], site.SingleMessages)
	return site
}

// replayCalls puts the release's mail back in the sandbox's mailboxes and log, since a provider outlives an upgrade.
func (s upgraded) replayCalls(lines string) {
	s.T.Helper()
	for line := range strings.Lines(lines) {
		var call struct {
			At   time.Time
			Form map[string][]string
		}
		s.Check(json.Unmarshal([]byte(line), &call))
		s.advanceTo(call.At)
		s.postToSandbox(call.Form)
	}
}

func (s upgraded) postToSandbox(fields map[string][]string) {
	s.T.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for name, values := range fields {
		for _, value := range values {
			s.Check(form.WriteField(name, value))
		}
	}
	s.Check(form.Close())
	request := httptest.NewRequestWithContext(s.T.Context(), http.MethodPost, "/v3/"+sandbox.DefaultDomain+"/messages", &body)
	request.Header.Set("Content-Type", form.FormDataContentType())
	request.SetBasicAuth("api", sandbox.DefaultAPIKey)
	response := httptest.NewRecorder()
	s.Box.ServeHTTP(response, request)
	if response.Code != http.StatusOK {
		s.T.Fatalf("the sandbox answered the release's call with %d: %s", response.Code, response.Body)
	}
}

func (s upgraded) advanceTo(moment time.Time) { s.Clock.Advance(moment.Sub(s.Clock.Now())) }

func (s upgraded) publish(q queue.Publisher, bodies []string) {
	s.T.Helper()
	for i, body := range bodies {
		s.Check(q.Publish(s.T.Context(), []queue.Message{{Body: body, Group: "0", DeduplicationID: "release-" + strconv.Itoa(i)}}))
	}
}

// mailOf returns what a campaign has sent, before the upgrade and since. Its subject is its name.
func (s upgraded) mailOf(campaign string) (mail []sandbox.Message) {
	for _, m := range s.Box.Messages() {
		if m.Subject == campaign {
			mail = append(mail, m)
		}
	}
	return mail
}
