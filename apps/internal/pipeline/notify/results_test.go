package notify_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/notify"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

type resultsSite struct {
	*testsite.Site
	notify.Results
}

// newResultsSite has a campaign to four people, of whom one is skipped and one is refused. Its bucket is yet to be made.
func newResultsSite(t *testing.T) resultsSite {
	if _, endpoint := testenv.AWS(t); os.Getenv("AWS_ENDPOINT_URL") != endpoint {
		t.Fatal("the site's own clients must lead to moto too; run this with make test")
	}
	site := testsite.New(t, "RESULTS_BUCKET="+strings.ToLower(rand.Text()), "CONTACTS=people")
	site.Exec(`CREATE TABLE people (user_id text PRIMARY KEY, email text, name text);
		INSERT INTO people VALUES ('=1+1', 'ada@example.com'), ('a,"b"', 'bo@example.com'), ('@cy', 'refused@example.com'), ('-4', NULL)`)
	site.AddCampaign("terms", testsite.Columns{"audience_sql": "SELECT user_id FROM people"})
	site.Box.OnSend(func(call sandbox.Call) (answer sandbox.Answer) {
		if slices.Contains(call.To, "refused@example.com") {
			answer.Status, answer.Body = 400, "to parameter is not a valid address"
		}
		return answer
	})
	return resultsSite{site, site.Steps.Relay.Routes[outbox.ToResults].Sink.(notify.Results)}
}

func (s resultsSite) makeBucket() {
	_, err := s.S3.CreateBucket(s.T.Context(), &s3.CreateBucketInput{Bucket: &s.Bucket})
	s.Check(err)
}

func (s resultsSite) read(key string) []byte {
	object, err := s.S3.GetObject(s.T.Context(), &s3.GetObjectInput{Bucket: &s.Bucket, Key: &key})
	s.Check(err)
	defer func() { _ = object.Body.Close() }()
	body, err := io.ReadAll(object.Body)
	s.Check(err)
	return body
}

// wantFiles checks the manifest's counts, and the rows of the files that it names.
func (s resultsSite) wantFiles(counts string, rows map[string][]string) {
	s.T.Helper()
	var m struct {
		Campaign, State                          string
		Audience, Sent, Skipped, Failed, Unknown int
		Files                                    map[string]string
	}
	s.Check(json.Unmarshal(s.read("runs/1/manifest.json"), &m))
	if got := fmt.Sprintln(m.Campaign, m.State, m.Audience, m.Sent, m.Skipped, m.Failed, m.Unknown); got != counts+"\n" {
		s.T.Errorf("the manifest says %s, want %s", got, counts)
	}
	for _, outcome := range []string{"sent", "skipped", "failed", "unknown"} {
		lines := strings.Split(strings.TrimSuffix(string(s.read(m.Files[outcome])), "\n"), "\n")
		if slices.Sort(lines[1:]); lines[0] != "user_id,reason" || !slices.Equal(lines[1:], rows[outcome]) {
			s.T.Errorf("%s has %q, want %q", m.Files[outcome], lines, rows[outcome])
		}
	}
}

func (s resultsSite) redrive() {
	s.Box.OnSend(nil)
	s.Clock.Advance(time.Minute)
	_, err := s.App.Ledger.Runs.Redrive(s.T.Context(), s.RunOf("terms"), ledger.RedriveOptions{})
	s.Check(err)
}

var afterRedrive = map[string][]string{"sent": {`"a,""b""",accepted`, "'=1+1,accepted", "'@cy,accepted"}, "skipped": {"-4,no_address"}}

func TestResultsAreWrittenAndRewrittenAfterARedrive(t *testing.T) {
	t.Parallel()
	s := newResultsSite(t)
	s.RunUntil(func() bool { return strings.Contains(s.Logged(), "NoSuchBucket") })
	s.makeBucket()
	s.Run()
	s.wantFiles("terms done 4 2 1 1 0", map[string][]string{
		"sent":    {`"a,""b""",accepted`, "'=1+1,accepted"},
		"skipped": {"-4,no_address"},
		"failed":  {"'@cy,Mailgun answered 400: to parameter is not a valid address"},
	})
	s.redrive()
	s.Run()
	s.wantFiles("terms done 4 3 1 0 0", afterRedrive)
}

type clientFunc func(*http.Request) (*http.Response, error)

func (f clientFunc) Do(request *http.Request) (*http.Response, error) { return f(request) }

func TestSlowWriterDoesNotLeaveOlderResults(t *testing.T) {
	t.Parallel()
	s := newResultsSite(t)
	s.makeBucket()
	routes, slow := s.Steps.Relay.Routes, s.Results
	working := routes[outbox.ToResults]
	slow.S3 = s3.New(s.S3.Options(), func(o *s3.Options) {
		next := o.HTTPClient
		o.HTTPClient = clientFunc(func(request *http.Request) (*http.Response, error) {
			if strings.HasSuffix(request.URL.Path, "manifest.json") {
				routes[outbox.ToResults] = working
				s.redrive()
				s.RunUntil(func() bool { return s.Counts("terms") == "done sent=3 skipped=1" })
				s.Flush()
			}
			return next.Do(request)
		})
	})
	routes[outbox.ToResults] = outbox.Route{Sink: slow, Timeout: working.Timeout}
	s.Run()
	s.wantFiles("terms done 4 3 1 0 0", afterRedrive)
}

func TestResultsOfADeletedRunAreNotTriedForEver(t *testing.T) {
	t.Parallel()
	if err := (notify.Results{Runs: testsite.New(t).App.Report.Runs}).Deliver(t.Context(), "7"); err != nil {
		t.Error(err)
	}
}
