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
	"os/signal"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/jackc/pgx/v5/pgxpool"
)

// stage is everything that the scenes act on.
type stage struct {
	programs, work string
	moto           *url.URL
	databaseURL    string

	db         *pgxpool.Pool
	redisURL   string
	sandboxURL string
	deployed   *deployment
	// allQueues is by resource, and has those of the upgrade too.
	allQueues map[string][]instance
	// functions is by ARN.
	functions map[string]*function
	pump      pump
	// news is the first mail with links, by its recipient.
	news   map[string]mail
	apiKey string
	blog   blog
	alarms func() ([]resource, error)
	// stops end what was started, and run in reverse.
	stops []func()
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := rehearse(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "rehearse:", err)
		os.Exit(1)
	}
}

func rehearse(ctx context.Context, args []string) (err error) {
	s := &stage{databaseURL: os.Getenv("DRUMBEAT_TEST_DATABASE_URL")}
	s.moto, err = url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	if err != nil || s.moto.Hostname() != "127.0.0.1" || s.databaseURL == "" || len(args) != 1 {
		return errors.New("this needs its programs, and PostgreSQL and moto on 127.0.0.1; run: make rehearse")
	}
	s.programs = args[0]
	if s.work, err = os.MkdirTemp("", "rehearsal-"); err != nil {
		return err
	}
	s.stops = append(s.stops, func() { _ = os.RemoveAll(s.work) })
	defer s.stop()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	for _, step := range []struct {
		claim string
		check func(context.Context) error
	}{
		{"Redis and the sandbox start", s.startServers},
		{"the module applies to moto", s.deploy},
		{"a newer provider adds the gateway and the instant lane, and grants both permissions of its URL", s.addGateway},
		{"the functions start, from their zips and with their environments", s.startFunctions},
		{"before the migration, a tick says to migrate and a dead letter still reaches Slack", s.meetAnEmptyDatabase},
		{"drumbeat migrate runs with the module's environment output", s.migrate},
		{"the pump follows the module's rule and mappings", func(ctx context.Context) error { return s.startPump(ctx, abort) }},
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
		if err := step.check(ctx); err != nil {
			s.showLogs()
			return fmt.Errorf("FAIL %s: %w", step.claim, errors.Join(err, context.Cause(ctx)))
		}
		fmt.Printf("ok %5.1fs  %s\n", time.Since(began).Seconds(), step.claim)
	}
	return nil
}

func (s *stage) stop() {
	for i := len(s.stops) - 1; i >= 0; i-- {
		s.stops[i]()
	}
}

// awsAt reads no profile or environment, so it leads nowhere but to endpoint.
func awsAt(endpoint string) aws.Config {
	return aws.Config{
		Region: "us-east-1", BaseEndpoint: &endpoint,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	}
}

// eventually waits for check to pass, for long enough on a slow and busy machine.
func eventually(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		err := check()
		if err == nil || !pause(ctx, 200*time.Millisecond) {
			return err
		}
	}
}

// pause reports whether ctx outlasted d.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
