package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drumbeat-mail/drumbeat/scripts/internal/scratch"
)

const (
	sendingDomain = "mg.example.com"
	sender        = "Bench <bench@example.com>"
	subject       = "Our terms are changing"
	topic         = "news"
	bodyBytes     = 2048
)

// body is 2 KB of HTML around one variable.
func body(variable string) string {
	const paragraph = "<p>We are changing our terms of service, and would like you to read them first.</p>\n"
	return "<p>Hello " + variable + ",</p>\n" + strings.Repeat(paragraph, bodyBytes/len(paragraph)+1)
}

// idKind is a type of user ID, and the SQL for the ID of the person numbered n.
type idKind struct{ sqlType, ofN string }

var idKinds = map[string]idKind{
	"int":  {"bigint", "n"},
	"uuid": {"uuid", "md5(n::text)::uuid"},
	"text": {"text", "'usr_' || left(md5(n::text), 20)"},
}

// Names and domains come from a hash, so the order of addresses is unrelated to
// that of IDs. Each address ends its local part with n, which the sink reads.
// Nobody shares a mailbox, because the floor would mail it twice.
const usersSQL = `
	CREATE TABLE users AS
	SELECT (%s)::%s AS id, lower(given || '.' || family) || n || '@' || domain AS email, given || ' ' || family AS name
	FROM (SELECT n,
			('{Ada,Bo,Chen,Dara,Emeka,Freya,Gita,Hugo,Ines,Jun,Kofi,Lena,Mateo,Noor,Olga,Priya}'::text[])[1 + (h & 15)] AS given,
			('{Abara,Berg,Costa,Diaz,Evans,Fischer,Gupta,Haddad,Ito,Jones,Kim,Lopez,Moreau,Novak,Okafor,Park}'::text[])[1 + (h >> 4 & 15)] AS family,
			('{example.com,example.org,example.net,mail.example.com}'::text[])[1 + (h >> 8 & 3)] AS domain
		FROM (SELECT n, hashint8(n) AS h FROM (SELECT generate_series(1, %d::bigint) AS n) numbers) hashed) people;
	ALTER TABLE users ADD PRIMARY KEY (id);
	CREATE VIEW drumbeat_contacts AS SELECT id AS user_id, email, name FROM users`

// site is a seeded database and a sink.
type site struct {
	*scratch.Site
	options
	sink *sink
	// redis is nil without -cap.
	redis *redis.Client
	// dir is for temporary files.
	dir string
}

// withSite seeds o.users people, calls do, and removes everything.
func withSite(ctx context.Context, o options, do func(*site) error) error {
	return withEmptySite(ctx, o, func(s *site) error {
		say("Seeding %d users with %s IDs, %d suppressed addresses and %d opt-outs", o.users, o.ids, o.suppressed, o.optOuts)
		kind := idKinds[o.ids]
		if err := s.exec(ctx, fmt.Sprintf(usersSQL, kind.ofN, kind.sqlType, o.users), `VACUUM (FREEZE, ANALYZE) users`); err != nil {
			return fmt.Errorf("seed the users: %w", err)
		}
		return do(s)
	})
}

func withEmptySite(ctx context.Context, o options, do func(*site) error) (err error) {
	s := &site{options: o, sink: &sink{latency: o.latency}}
	if s.Site, err = scratch.New(ctx, "bench", o.program); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Drop()) }()
	server := httptest.NewServer(s.sink)
	defer server.Close()
	s.Settings = append(s.Settings,
		"DRUMBEAT_MAILGUN_URL="+server.URL, "DRUMBEAT_MAILGUN_API_KEY=bench-key", "DRUMBEAT_MAILGUN_DOMAIN="+sendingDomain,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=bench", "AWS_SECRET_ACCESS_KEY=bench", "AWS_ENDPOINT_URL="+server.URL,
		"DRUMBEAT_CONCURRENCY="+strconv.Itoa(o.concurrency))
	if o.marketing {
		s.Settings = append(s.Settings, "DRUMBEAT_PUBLIC_URL="+server.URL)
	}
	if s.dir, err = os.MkdirTemp("", "bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.dir)) }()
	if o.capped {
		stop, err := s.startRedis(ctx)
		if err != nil {
			return err
		}
		defer stop()
	}
	return do(s)
}

func (s *site) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.DB.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) emptyLedger(ctx context.Context) error {
	if err := s.exec(ctx, `DROP SCHEMA IF EXISTS drumbeat CASCADE`); err != nil {
		return err
	}
	if s.redis != nil {
		if err := s.redis.FlushAll(ctx).Err(); err != nil {
			return err
		}
	}
	_, err := s.Drumbeat(ctx, "migrate")
	return err
}

// addCampaigns adds a campaign that is due now for each audience.
func (s *site) addCampaigns(ctx context.Context, audiences ...string) error {
	_, err := s.DB.Exec(ctx, `
		INSERT INTO drumbeat.campaigns (name, topic, audience_sql, from_address, subject, html_body, send_at)
		SELECT 'bench-' || place + (SELECT count(*) FROM drumbeat.campaigns), $5, audience, $2, $3, $4, now()
		FROM unnest($1::text[]) WITH ORDINALITY AS a (audience, place)`, audiences, sender, subject, body("{{ name }}"), topic)
	return err
}

const everyone = `SELECT id FROM users`

// numbered is the audience of the people numbered from first to last.
func (s *site) numbered(first, last int) string {
	return fmt.Sprintf(`%s WHERE id IN (SELECT %s FROM generate_series(%d, %d) n)`, everyone, idKinds[s.ids].ofN, first, last)
}

// prepare leaves only these campaigns in the ledger, and has the sink expect the first so many people, less the refused.
func (s *site) prepare(ctx context.Context, people int, audiences ...string) error {
	if err := s.emptyLedger(ctx); err != nil {
		return err
	}
	refused, err := s.addRefusals(ctx, people)
	if err != nil {
		return err
	}
	s.sink.expect(people, refused...)
	if s.marketing {
		s.sink.expectLinks()
	}
	return s.addCampaigns(ctx, audiences...)
}

// checkSent checks that the sink got everyone once, and that the ledger says so.
func (s *site) checkSent(ctx context.Context) error {
	people, err := s.sink.check()
	if err != nil {
		return err
	}
	var sent int
	if err := s.DB.QueryRow(ctx, `SELECT coalesce(sum(sent), 0) FROM drumbeat.run_status WHERE state = 'done'`).Scan(&sent); err != nil {
		return err
	}
	if sent != people {
		return fmt.Errorf("the sink got %d people, but the runs that are done sent to %d", people, sent)
	}
	return s.checkCounted(ctx, people)
}

func await(ctx context.Context, what string, ready func() (bool, error)) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if ok, err := ready(); ok || err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	return fmt.Errorf("waited a minute for %s", what)
}

func say(format string, args ...any) { fmt.Println(scratch.Sprintf(format, args...)) }
