package main

import (
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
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

// site is a database and a sink.
type site struct {
	*servers.Site
	options
	sink *sink
	// asks is what a scenario wants of the sink, beside its people. It is set before prepare.
	asks expected
	// tolerated has the messages of the warnings that a scenario brings about.
	tolerated []string
	// redis is nil without -cap.
	redis *redis.Client
}

// seededSite returns a site with o.users people, which lasts until t ends.
func seededSite(t *servers.Script, o options) *site {
	s := newSite(t, o)
	say("Seeding %d users with %s IDs, %d suppressed addresses and %d opt-outs", o.users, o.ids, o.suppressed, o.optOuts)
	s.seed("users", usersSQL)
	return s
}

func newSite(t *servers.Script, o options) *site {
	s := &site{Site: servers.NewSite(t, o.program), options: o, sink: &sink{latency: o.latency}}
	server := httptest.NewServer(s.sink)
	t.Cleanup(server.Close)
	s.Set(servers.AWSEnv(server.URL)...)
	s.Set("DRUMBEAT_MAILGUN_URL="+server.URL, "DRUMBEAT_MAILGUN_API_KEY=bench-key", "DRUMBEAT_MAILGUN_DOMAIN="+sendingDomain,
		"DRUMBEAT_CONCURRENCY="+strconv.Itoa(o.concurrency))
	if o.marketing {
		s.Set("DRUMBEAT_PUBLIC_URL=" + server.URL)
	}
	if o.capped {
		socket := filepath.Join(servers.TempDir(t), "redis")
		servers.Redis(t, "--unixsocket", socket)
		s.redis = redis.NewClient(&redis.Options{Network: "unix", Addr: socket, ReadTimeout: time.Minute})
		t.Cleanup(func() { t.Check(s.redis.Close()) })
		s.Set("DRUMBEAT_REDIS_URL=unix://"+socket, "DRUMBEAT_FREQUENCY_CAP=3/24h")
	}
	return s
}

// seed makes a table from SQL that takes an ID's expression and type, and the number of people.
func (s *site) seed(table, format string) {
	s.Exec(fmt.Sprintf(format, idKinds[s.ids].ofN, idKinds[s.ids].sqlType, s.users))
	s.Exec(`VACUUM (FREEZE, ANALYZE) ` + table)
}

func (s *site) emptyLedger() {
	s.Exec(`DROP SCHEMA IF EXISTS drumbeat CASCADE`)
	if s.redis != nil {
		s.Check(s.redis.FlushAll(s.Context()).Err())
	}
	s.Drumbeat.Run(s, "migrate")
}

func (s *site) createKey(flags ...string) string {
	return strings.TrimSpace(s.Drumbeat.Run(s, append([]string{"keys", "create", "bench"}, flags...)...))
}

// addCampaigns adds a campaign that is due now for each audience.
func (s *site) addCampaigns(audiences ...string) {
	s.Exec(`
		INSERT INTO drumbeat.campaigns (name, topic, audience_sql, from_address, subject, html_body, send_at)
		SELECT 'bench-' || place + (SELECT count(*) FROM drumbeat.campaigns), $5, audience, $2, $3, $4, now()
		FROM unnest($1::text[]) WITH ORDINALITY AS a (audience, place)`, audiences, sender, subject, body("{{ name }}"), topic)
}

const everyone = `SELECT id FROM users`

// numbered is the audience of the people numbered from first to last.
func (s *site) numbered(first, last int) string {
	return fmt.Sprintf(`%s WHERE id IN (SELECT %s FROM generate_series(%d, %d) n)`, everyone, idKinds[s.ids].ofN, first, last)
}

// prepare leaves only these campaigns in the ledger, and has the sink expect the first so many people, less the refused.
func (s *site) prepare(people int, audiences ...string) {
	s.emptyLedger()
	e := s.asks
	e.people, e.refused, e.links = people, s.addRefusals(people), s.marketing
	s.sink.expect(e)
	s.addCampaigns(audiences...)
}

// checkSent checks that the sink got everyone once, and that the ledger and the frequency cap say so.
func (s *site) checkSent() {
	people := servers.Must(s.sink.check())
	if sent := servers.Value[int](s.Site, sentSQL); sent != people {
		s.Fatalf("the sink got %d people, but the runs that are done sent to %d", people, sent)
	}
	if s.redis != nil {
		if keys := servers.Must(s.redis.DBSize(s.Context()).Result()); keys != int64(people) {
			s.Fatalf("%d people were mailed, but the frequency cap has %d keys", people, keys)
		}
	}
}

// delayNextCall has the lanes wait. serve cuts a wait down to what the last call cost, so that call is made large enough.
func (s *site) delayNextCall(wait time.Duration) {
	const defaultPace = 200 // people a second
	s.Exec(`UPDATE drumbeat.lanes SET next_call_at = now() + $1::interval, paced_size = $2`, wait, int(wait.Seconds())*defaultPace)
}

// checkIdle checks that a sink which expects nobody got no call.
func (s *site) checkIdle() {
	if _, err := s.sink.check(); err != nil {
		s.Fatalf("serve was not idle: %v", err)
	}
}

// checkSentSoFar is checkSent for runs that were stopped on their way.
func (s *site) checkSentSoFar() {
	people := servers.Must(s.sink.checkSoFar())
	if sent := servers.Value[int](s.Site, `SELECT sum(sent) FROM drumbeat.run_status`); sent != people {
		s.Fatalf("the sink got %d people, but the runs have sent to %d", people, sent)
	}
}

const sentSQL = `SELECT coalesce(sum(sent), 0) FROM drumbeat.run_status WHERE state = 'done'`

// sendAll runs these campaigns on an empty ledger, checks that they reached the first so many people, and returns the calls.
func (s *site) sendAll(people int, audiences []string, settings ...string) []call {
	s.prepare(people, audiences...)
	s.serveUntilIdle(settings...)
	s.checkSent()
	return s.sink.callsInOrder()
}

// firstTick is when the scheduler started the ledger's first run, by serve's clock.
func (s *site) firstTick() time.Time {
	return servers.Value[time.Time](s.Site, `SELECT min(started_at) FROM drumbeat.run_status`)
}

// asRelease runs do with the release's binary in place of the one under test. Without -release it does nothing.
func (s *site) asRelease(do func()) {
	if s.release == "" {
		return
	}
	s.Drumbeat.Path = s.release
	defer func() { s.Drumbeat.Path = s.program }()
	do()
}
