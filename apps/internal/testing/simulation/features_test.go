package simulation

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// features is what a seed turns on. Each takes only some, to stay cheap.
type features struct {
	// webhook replaces Mailgun with a provider that answers for each recipient and has no log.
	webhook bool

	singles, optOuts, quietHours, canary, restore, forget bool
	// These three are email's alone. deliveries has the provider report them, so that a canary can pass.
	domainPace, brake, deliveries bool
	// frequencyCap is messages in a day, or 0 for no cap.
	frequencyCap int

	lanePace, betaPace rate

	// onAWS has the Lambdas' constants and Terraform's queues in place of serve's.
	onAWS bool
	// silences are connections that hang, and changesPace is an operator who slows the lane.
	silences, clockSteps, changesPace bool
	// slowRead is what it takes to screen one of beta's batches.
	slowRead time.Duration
	// liquid gives beta a value from its query, and branches that skip some people and fail others.
	liquid bool
	// events has the provider report on calls that are in doubt, truly and falsely.
	events bool
	// accounts gives everything a second Mailgun account to fail over to, and the first long outages. pacedBackup gives that one its own pace.
	accounts, pacedBackup bool
	// options gives single messages fallbacks, a send_at and cancels, and makes some by drumbeat.notify.
	options bool
	// topicRules makes the topic opt-in, and gives it a condition, a prefix and perhaps the quiet hours.
	topicRules bool
	// follows is the campaign that a step follows, if any. With orders, whoever gets an experiment's second variant converts.
	follows                       string
	experiment, orders, localTime bool
}

// drawFeatures has a generator of its own, so that a seed keeps its features when the rest changes.
func drawFeatures(seed uint64) features {
	r := rand.New(rand.NewPCG(seed, 1))
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	f := features{
		webhook: oneIn(3), singles: oneIn(2), optOuts: oneIn(2), quietHours: oneIn(3), canary: oneIn(3), restore: oneIn(2), forget: oneIn(3),
		domainPace: oneIn(2), brake: oneIn(2), deliveries: oneIn(2), frequencyCap: pick(r, 0, 0, 0, 1, 1, 2),
		lanePace: pick(r, rate{}, rate{1000, 5 * time.Second}, rate{3, 2 * time.Second}, rate{5, 20 * time.Second}),
		betaPace: pick(r, rate{}, rate{}, rate{2, 3 * time.Second}, rate{3, 30 * time.Second}),
		onAWS:    oneIn(3), silences: oneIn(2), clockSteps: oneIn(2), changesPace: oneIn(3), slowRead: pick(r, 0, 0, 0, 3*time.Second, 16*time.Second),
		liquid: oneIn(2), events: oneIn(3),
	}
	f.accounts, f.pacedBackup = oneIn(2) && !f.webhook, oneIn(2)
	f.options = !oneIn(4) && f.singles
	f.topicRules = seed%3 == 0
	f.follows, f.experiment, f.orders = pick(r, "", "", "", "alpha", "beta"), oneIn(3), !oneIn(3)
	// A wave that is missed by an hour waits a day, which is longer than a seed may last.
	f.localTime = oneIn(2) && !f.quietHours && !f.restore && !f.clockSteps
	if f.webhook {
		f.domainPace, f.brake, f.deliveries = false, false, false
	}
	return f
}

func (f features) channel() string {
	if f.webhook {
		return "webhook"
	}
	return "email"
}

// rate is a pace. It is not the product's type, so that the two cannot share a mistake.
type rate struct {
	count  int
	period time.Duration
}

// each is what one person takes of the pace.
func (r rate) each() time.Duration { return r.period / time.Duration(max(r.count, 1)) }

func (r rate) String() string {
	if r.count == 0 {
		return "off"
	}
	return fmt.Sprintf("%d/%s", r.count, r.period)
}

// evidence has, for each feature, what a world counts when the feature has had an effect.
var evidence = map[string]string{
	"a provider's log":            "ended sent found_in_log",
	"settling by events":          "ended sent delivery_event",
	"answers for each recipient":  "recipient deferred",
	"single messages":             "single ended sent",
	"fallback":                    "sent by a fallback",
	"drumbeat.notify":             "sent by notify",
	"a rollback of notify":        "rolled back",
	"send_at":                     "sent at a set time",
	"cancelling a single message": "single cancelled",
	"opt-outs":                    "ended skipped unsubscribed",
	"a topic's rules":             "ended skipped no_consent",
	"set_preference":              "consent withdrawn",
	"the frequency cap":           "ended skipped frequency_cap",
	"quiet hours":                 "waited for quiet_hours",
	"the lane's pace":             "waited for the lane's pace",
	"a campaign's pace":           "waited for the campaign's pace",
	"a domain's pace":             "waited for domain_pace",
	"the canary":                  "call beyond the canary",
	"the brake":                   "braked",
	"a step":                      "call of a step",
	"an experiment":               "call beyond the test",
	"a holdout":                   "ended skipped holdout",
	"a goal":                      "conversion",
	"a local time":                "waited for local_time",
	"pausing":                     "paused",
	"restore detection":           "paused after a silence",
	"races before a claim":        "slow claim",
	"forget":                      "ended skipped forgotten",
	"a template that skips":       "ended skipped skipped_by_template",
	"a template that fails":       "failed to render",
	"failover":                    "accepted by the backup",
	"a return from failover":      "back on the first account",
	"an account's pace":           "waited for the account's pace",
	"the retry queue":             "retry",
	"a slow campaign":             "slow read",
	"silent connections":          "silent connection",
	"a clock that steps back":     "clock set back",
	"a clock that steps forward":  "clock set forward",
	"drumbeat pace":               "waited for the slowed lane's pace",
}
