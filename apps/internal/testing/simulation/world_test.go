package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

const (
	sendTimeout = 20 * time.Second
	retryDelay  = time.Minute
	settleTime  = 3 * time.Minute
	// Handlers interrupt each other to this depth, each in a process of its own.
	processes = 3
)

// Alpha has the canary and the bounces, and beta a pace of its own.
var campaigns = []string{"alpha", "beta"}

type world struct {
	*testsite.Site
	features
	ctx context.Context
	// auditor prepares its queries, which run after every step.
	auditor *pgx.Conn
	rand    *rand.Rand
	// settings are those that the seed drew.
	settings []string
	platform app.Platform
	// wall is the product's clock. The site's keeps true time.
	wall *wallClock

	processes []*process
	// busy is how many handlers are under way.
	busy   int
	stormy bool
	// stormEnded is by the product's clock, at its highest.
	stormEnded time.Time
	// messagesAtOneTime counts those handled since a call was made or time passed.
	messagesAtOneTime int
	// delayed and seen are messages on their way to a queue, and all that ever were.
	delayed, seen []parcel
	// blockedUntil is when the last message that a sender failed on is visible again, and its group with it.
	blockedUntil time.Time

	people []*person
	// byID lacks the random IDs that take the place of those who were forgotten.
	byID map[string]*person
	// refused, optedOut and bounced are by address. The last two have the line of the story at which it happened.
	refused           map[string]bool
	optedOut, bounced map[string]int
	flakyLog          bool
	// outage is of the default account.
	outage bool
	// reported is how many messages each account's provider has reported as delivered.
	reported [2]int
	// named has, by user ID, those whom a true delivery event has named.
	named map[copyKey]bool

	requests []*single
	// calls are those that reached the provider, and calling is the one that is about to.
	calls   []*call
	calling *call

	// slowedTo is the lane's pace by drumbeat pace, if any, and paceChanges counts those commands.
	slowedTo    rate
	paceChanges int

	cancelled, resumed map[string]bool
	// betaWentOn is its last resume or redrive.
	betaWentOn time.Time
	// winner is the variant that has been chosen, once that is known.
	winner string
	// stopped has, for each campaign that must not send, the last claim from before it was stopped.
	stopped map[string]int

	story   []string
	counts  map[string]int
	failure string
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func newWorld(t *testing.T, seed uint64) *world {
	r := rand.New(rand.NewPCG(seed, 0))
	w := &world{
		features: drawFeatures(seed), ctx: t.Context(), rand: r, flakyLog: r.IntN(3) == 0,
		byID: map[string]*person{}, refused: map[string]bool{}, optedOut: map[string]int{}, bounced: map[string]int{}, named: map[copyKey]bool{},
		cancelled: map[string]bool{}, resumed: map[string]bool{}, stopped: map[string]int{}, counts: map[string]int{},
	}
	w.settings = w.drawSettings(t)
	w.Site = testsite.NewAt(t, newDatabase(t), append(w.fixedSettings(), w.settings...)...)
	w.wall = &wallClock{Manual: w.Clock}
	w.deploy()
	boxTime := w.Clock.Now
	if w.webhook {
		boxTime = w.wall.Now // an endpoint rightly refuses what was signed by a clock that is wrong
	}
	// The promise holds for a provider that logs a call within the retry delay.
	w.openAccounts(sandbox.Options{Now: boxTime, LogLag: pick(r, 0, 10*time.Second, retryDelay-time.Second)})
	w.Box.OnNote(w.answerWebhook)
	w.Box.OnSlack(func(string) sandbox.Answer { return w.answerNotice() })
	w.Box.OnEvent(func(sandbox.Event) sandbox.Answer { return w.answerNotice() })
	var err error
	w.auditor, err = pgx.Connect(w.ctx, w.URL)
	w.Check(err)
	t.Cleanup(func() { _ = w.auditor.Close(context.Background()) })
	w.Exec(recordClaimsSQL)
	w.keepEvents()
	for range processes {
		w.processes = append(w.processes, w.newProcess())
	}
	w.addPeople(12 + r.IntN(16))
	w.addCampaigns()
	w.addTemplatesAndKey()
	w.addTopicRules()
	return w
}

// newDatabase has each connection plan a statement once, since on so few rows planning is most of a seed's cost.
func newDatabase(t *testing.T) string {
	url, separator := testenv.Database(t), "?"
	if strings.Contains(url, "?") {
		separator = "&"
	}
	return url + separator + "default_query_exec_mode=cache_statement&plan_cache_mode=force_generic_plan&jit=off"
}

func (w *world) fixedSettings() []string {
	settings := testsite.WithGateway(fmt.Sprint("RETRY_DELAY=", retryDelay), fmt.Sprint("SEND_TIMEOUT=", sendTimeout), fmt.Sprint("SETTLE=", settleTime),
		"EVENTS_URL=http://127.0.0.1:0/events", "EVENT_TYPES=batch.sent,run.finished,notification.finished", "LOG_LEVEL=error")
	if w.webhook {
		return testsite.WithChannels(settings...)
	}
	settings = append(settings, w.accountSettings()...)
	if w.options {
		return testsite.WithChannels(settings...)
	}
	return settings
}

func (w *world) drawSettings(t *testing.T) []string {
	lane := ""
	if w.webhook {
		lane = "WEBHOOK_"
	}
	settings := []string{
		fmt.Sprint("BATCH_SIZE=", pick(w.rand, 1, 3, 4, 8)), fmt.Sprint("MAX_ATTEMPTS=", pick(w.rand, 1, 2, 3, 3)),
		fmt.Sprint(lane+"CONCURRENCY=", pick(w.rand, 1, 1, 2, 3)), fmt.Sprint(lane+"PACE=", w.lanePace),
	}
	if w.domainPace {
		settings = append(settings, fmt.Sprint("DOMAIN_PACE="+slowDomain+"=", slowDomainPace))
	}
	if w.frequencyCap > 0 {
		settings = append(settings, fmt.Sprintf("FREQUENCY_CAP=%d/%v", w.frequencyCap, capPeriod), "REDIS_URL="+testenv.Redis(t).URL)
	}
	return settings
}

func (w *world) addCampaigns() {
	both := testsite.Columns{"text_body": "Hi {{ name }} {{ unsubscribe_url }}"}
	alpha := testsite.Columns{"translations": pick(w.rand, nil, any(`{"ko": {"text_body": "안녕 {{ name }} {{ unsubscribe_url }}"}}`))}
	beta := testsite.Columns{"priority": pick(w.rand, -1, 0, 0, 1)}
	if w.webhook {
		both["channel"], both["from_address"] = "webhook", nil
	}
	if w.accounts {
		w.Exec(`INSERT INTO drumbeat.topics (name, accounts) SELECT unnest('{service,news}'::text[]), '{default,backup}'`)
		both["accounts"] = testsite.WithFailover["accounts"]
	}
	if w.quietHours && !w.quietByTopic() {
		both["quiet_hours"] = quietFrom + "-" + quietUntil
	}
	if w.canary {
		alpha["canary"], alpha["canary_wait"] = canarySize, canaryWait
	}
	if w.betaPace.count > 0 {
		beta["pace"] = w.betaPace.String()
	}
	if w.slowRead > 0 {
		beta["only_if"] = slowCondition
	}
	if w.liquid {
		beta["audience_sql"], beta["text_body"] = liquidAudience, liquidBody
	}
	w.addLifecycle(alpha, beta)
	w.AddCampaign("alpha", both, alpha)
	w.AddCampaign("beta", both, beta)
	if w.follows != "" {
		w.AddCampaign(stepName, both, testsite.Follows(w.follows, stepDelay.String()))
	}
}

// ask reads one value from the database.
func ask[T any](w *world, sql string, args ...any) (value T) {
	if err := w.auditor.QueryRow(w.ctx, sql, args...).Scan(&value); err != nil {
		w.failf("%.70q: %v", sql, err)
	}
	return value
}

// oneIn is never true once the storm is over.
func (w *world) oneIn(n int) bool { return w.stormy && w.rand.IntN(n) == 0 }

// tell adds to the story that a failure prints.
func (w *world) tell(kind, format string, args ...any) {
	w.counts[kind]++
	w.story = append(w.story, fmt.Sprintf("%8s %*s%s %s", elapsed(w.Clock.Now()), 2*w.busy, "", kind, fmt.Sprintf(format, args...)))
}

func elapsed(at time.Time) time.Duration { return at.Sub(testsite.Start).Round(time.Millisecond) }

// failf keeps the first failure, since a test must not end in the middle of a handler.
func (w *world) failf(format string, args ...any) {
	if w.failure == "" {
		w.failure = fmt.Sprintf(format, args...)
		w.tell("FAILED", "%s", w.failure)
	}
}
