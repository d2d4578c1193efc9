// Command rehearse applies the Terraform module to moto, runs the functions
// under AWS's Runtime Interface Emulator, and checks what they do. Run it with
// make rehearse, which builds the programs and starts PostgreSQL and moto.
package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"golang.org/x/sync/errgroup"

	"github.com/drumbeat-mail/drumbeat/scripts/history"
	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// rehearsal is the state that the steps share.
type rehearsal struct {
	*servers.Site
	// ctx is the script's, but also ends with abort, when a trigger fails.
	ctx   context.Context
	abort func(error)

	programs, work string
	moto           *url.URL
	sqs            *sqs.Client

	redisURL string
	sandbox  *servers.Sandbox
	deployed *deployment
	// allQueues is by resource, and has those of the upgrade too.
	allQueues map[string][]instance
	// functions is by ARN.
	functions map[string]*function
	received  history.List[receipt]
	// news is the first mail with links, by its recipient.
	news   map[string]mail
	apiKey string
	blog   blog
	// alarms may be read once planning has ended.
	alarms   []resource
	planning errgroup.Group
}

func main() { servers.Main("rehearse", rehearse) }

func rehearse(t *servers.Script) {
	moto, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	if err != nil || moto.Hostname() != "127.0.0.1" || os.Getenv("DRUMBEAT_TEST_DATABASE_URL") == "" || len(os.Args) != 2 {
		t.Fatalf("this needs its programs, and PostgreSQL and moto on 127.0.0.1; run: make rehearse")
	}
	s := &rehearsal{programs: os.Args[1], work: servers.TempDir(t), moto: moto, sqs: sqs.NewFromConfig(servers.AWSConfig(moto.String()))}
	s.Site = servers.NewSite(t, filepath.Join(s.programs, "drumbeat"))
	s.ctx, s.abort = context.WithCancelCause(t.Context())

	for _, step := range []struct {
		claim string
		check func()
	}{
		{"Redis and the sandbox start", s.startServers},
		{"the module applies to moto", s.deploy},
		{"a newer provider adds the gateway and the queues of single messages, and grants both permissions of its URL", s.addGateway},
		{"the functions start, from their zips and with their environments", s.startFunctions},
		{"before the migration, a tick says to migrate and a dead letter still reaches Slack", s.checkEmptyDatabase},
		{"drumbeat migrate runs with the module's environment output", s.migrate},
		{"the triggers follow the module's rule and mappings", s.startTriggers},
		{"5,000 people get one copy each, through messages of 1000 IDs, and Slack gets the report", s.sendCampaign},
		{"the events arrive through SNS", s.checkEvents},
		{"the manifest and its files are in S3", s.checkResults},
		{"a failing batch comes back after its delay, then reaches the DLQ and Slack", s.failBatch},
		{"drumbeat redrive sends it, but for the domain that Redis blocks", s.redrive},
		{"the crawler sleeps until there is a source, and then takes the feed's baseline", s.takeBaseline},
		{"a message that is not JSON reaches Slack raw, from each kind of queue", s.sendGarbage},
		{"news goes out with links to the Function URL", s.sendNews},
		{"GET and HEAD on a link change nothing, and one click unsubscribes", s.followLinks},
		{"a bounce is refused unless it is signed, and the run counts it and the unsubscribe", s.reportBounces},
		{"the next news skips those two people", s.sendMoreNews},
		{"while Mailgun is down and its lane is held, a campaign goes out by SMS", s.sendTexts},
		{"drumbeat keys create makes a key, without which the API refuses", s.createKey},
		{"a login code goes by SMS: 202, 200 for a repeat, and then sent; one by email waits", s.sendCodeBySMS},
		{"once Mailgun is back, that code and the held campaign go by themselves", s.recoverEmail},
		{"a digest has the feed's new entry alone, and goes once the crawler has checked its link", s.sendDigest},
		{"the functions know all their settings, log JSON and no code, and publish each metric that an alarm watches", s.checkLogs},
		{"every call to AWS is allowed by its function's role, and by no role that lacks its action", s.checkRoles},
	} {
		began := time.Now()
		if err := servers.Try(step.check); err != nil {
			for _, f := range s.functions {
				fmt.Fprintf(os.Stderr, "--- %s, under %v\n", f.FunctionName, f.emulator)
			}
			t.Fatalf("FAIL %s: %v", step.claim, errors.Join(err, context.Cause(s.ctx)))
		}
		fmt.Printf("ok %5.1fs  %s\n", time.Since(began).Seconds(), step.claim)
	}
}

func (s *rehearsal) startServers() {
	s.redisURL = servers.Redis(s).URL
	s.sandbox = servers.StartSandbox(s.Script, filepath.Join(s.programs, "sandbox"))
}

// eventually waits for check to pass, and fails with its last failure if it does not.
func (s *rehearsal) eventually(check func()) {
	var err error
	servers.Poll(s.ctx, 200*time.Millisecond, servers.Patience, func() bool {
		err = servers.Try(check)
		return err == nil
	})
	s.Check(err)
}

func (s *rehearsal) wantRow(want, query string) {
	if got := servers.Value[string](s.Site, query); got != want {
		s.Fatalf("%s gave %q, want %q", strings.TrimSpace(query), got, want)
	}
}

func (s *rehearsal) awaitRow(want, query string) { s.eventually(func() { s.wantRow(want, query) }) }
