package simulation

// mutant is a fault to plant in the product.
type mutant struct {
	name string
	// right is found by its text, which must be in the product exactly once, and is replaced by wrong.
	right, wrong string
	// verdict matches the failure that it must cause.
	verdict string
	// needs picks the seeds that can catch it, and seed is one that has.
	needs func(features) bool
	seed  int
	// test names the test in the model of AWS that catches it, in place of a seed.
	test string
	// quick puts it among those that CI plants.
	quick bool
}

const (
	secondCopy = "doubled|has a copy"
	stall      = "stalled"
)

func anySeed(features) bool        { return true }
func slowLane(f features) bool     { return f.lanePace.count == 3 || f.lanePace.count == 5 }
func withAccounts(f features) bool { return f.accounts }
func withSingles(f features) bool  { return f.singles }
func withOptions(f features) bool  { return f.options }

func withStep(f features) bool       { return f.follows != "" }
func withExperiment(f features) bool { return f.experiment }

var mutants = []mutant{
	{
		name:  "a step does not wait for its delay",
		right: "f.reached_at <= $1::timestamptz - drumbeat.exactly(c.follow_after)", wrong: "f.reached_at <= $1::timestamptz",
		verdict: "early", needs: withStep, seed: 19,
	},
	{
		name:  "a step's snapshot leaves its people for the next",
		right: "SET taken = true WHERE batch_id", wrong: "SET taken = people > 1 WHERE batch_id",
		verdict: secondCopy + "|several", needs: withStep, seed: 21,
	},
	{
		name:  "a batch that is split loses its variant",
		right: "called_at, account, variant FROM rest", wrong: "called_at, account, '' FROM rest",
		verdict: "wrong variant", needs: withExperiment, seed: 44,
	},
	{
		name:  "the rest do not wait for the test",
		right: "why, afterTest, true,", wrong: "why, notBefore, true,",
		verdict: "early", needs: withExperiment, seed: 44,
	},
	{
		name:  "the claim's guard is removed",
		right: "b.state = 'queued' AND b.generation = $7 AND b.revision = $8 AND b.call_id IS NULL", wrong: "$7::int + $8::int >= 0",
		verdict: secondCopy + "|add up|several|not forgotten", needs: anySeed, seed: 48, quick: true,
	},
	{
		name:  "a lost answer is resent blindly",
		right: "closeAs(g, ledger.Unknown, g.Reason)", wrong: "a.Retry = true",
		verdict: secondCopy, needs: anySeed, seed: 7, quick: true,
	},
	{
		name:  "a crashed call is resent blindly",
		right: "State: Unknown, Reason: reason", wrong: "State: Waiting, Reason: reason",
		verdict: secondCopy, needs: anySeed, seed: 10,
	},
	{
		name:  "a lost answer counts as sent",
		right: "closeAs(g, ledger.Unknown, g.Reason)", wrong: "closeAs(g, ledger.Sent, ledger.ReasonAccepted)",
		verdict: "missed", needs: anySeed, seed: 4,
	},
	{
		name:  "an event for a stranger settles a call",
		right: "if slices.Contains(ofCall, who) {", wrong: "if len(ofCall) > 0 {",
		verdict: "missed", needs: func(f features) bool { return f.events && !f.webhook }, seed: 1,
	},
	{
		name:  "an event for one person settles a whole call",
		right: "ARRAY(SELECT who FROM taken WHERE whole_call)", wrong: "ARRAY(SELECT who FROM taken)",
		verdict: "missed", needs: func(f features) bool { return f.events && f.webhook }, seed: 305,
	},

	{
		name:    "an unknown call fails over",
		right:   "closeAs(g, ledger.Unknown, g.Reason)",
		wrong:   `if b.Account.Next != "" { hold(g, ledger.HoldOutage) } else { closeAs(g, ledger.Unknown, g.Reason) }`,
		verdict: secondCopy, needs: withAccounts, seed: 7, quick: true,
	},
	{
		name:  "a call is looked for in the other account's log",
		right: "c.Providers(ctx, call.Via.Account())", wrong: `c.Providers(ctx, "backup")`,
		verdict: secondCopy, needs: withAccounts, seed: 30,
	},
	{
		name:  "a batch that has used its attempts fails despite a further account",
		right: "!unconfirmed && b.HasFurther", wrong: "!unconfirmed && b.HasFurther && b.ID < 0",
		verdict: "missed", needs: withAccounts, seed: 12,
	},
	{
		name:  "an account's calls are not spaced",
		right: "last.PacedAt.Add(own.Cost(last.PacedSize))", wrong: "last.PacedAt",
		verdict: "account's pace is broken", needs: func(f features) bool { return f.accounts && f.pacedBackup }, seed: 22,
	},

	{
		name:  "the claim ignores the lane's pace",
		right: "name = $5 AND next_call_at <= $4", wrong: "name = $5",
		verdict: "lane's pace is broken", needs: slowLane, seed: 26, quick: true,
	},
	{
		name:  "a campaign's calls are not spaced",
		right: "b.own.PacedAt.Add(b.Pace.Cost(b.own.PacedSize))", wrong: "b.own.PacedAt",
		verdict: "campaign's pace is broken", needs: func(f features) bool { return f.betaPace.count > 0 }, seed: 13,
	},
	{
		name:  "a domain's calls are not spaced",
		right: "call.At.Add(paces[domain].Cost(call.Size))", wrong: "call.At",
		verdict: "domain's pace is broken", needs: func(f features) bool { return f.domainPace }, seed: 4,
	},
	{
		name:  "a slow claim does not postpone the next call",
		right: "cost > 0 && late > tolerance", wrong: "cost < 0 && late > tolerance",
		verdict: "pace is broken", needs: slowLane, seed: 7,
	},

	{
		name:  "the claim ignores a pause",
		right: "r.state = 'sending' AND drumbeat.may_send(r.campaign_id, $4, $18)", wrong: "drumbeat.may_send(r.campaign_id, $4, $18)",
		verdict: "not stopped", needs: anySeed, seed: 7, quick: true,
	},
	{
		name:  "an hour with no tick pauses nothing",
		right: "longestSilence = time.Hour", wrong: "longestSilence = 100 * time.Hour",
		verdict: "not stopped", needs: func(f features) bool { return f.restore }, seed: 13,
	},
	{
		name:  "the brake ignores bounces",
		right: "over(r.Bounced, r.NewBounced, r.BounceLimit)", wrong: "over(r.Bounced, r.NewBounced, 100)",
		verdict: "not stopped", needs: func(f features) bool { return f.brake }, seed: 4,
	},
	{
		name:  "the canary does not wait",
		right: "r.canary_sent_at + c.canary_wait <= $1", wrong: "r.canary_sent_at <= $1",
		verdict: "canary exceeded", needs: func(f features) bool { return f.canary }, seed: 5,
	},

	{
		name:  "a single message's claim has no guard",
		right: "revision = $2 AND state = 'pending' AND expires_at > $5", wrong: "$2::int >= 0 AND expires_at > $5",
		verdict: secondCopy + "|not forgotten|final_has_no_data", needs: withSingles, seed: 108,
	},
	{
		name:  "a single message's lost answer is resent blindly",
		right: "t.State, t.Fault = ledger.Unknown, true", wrong: "t.Fault = true",
		verdict: secondCopy, needs: withSingles, seed: 7, quick: true,
	},
	{
		name:  "a single message that a queue loses stays lost",
		right: "err == nil && len(tickets) > 0", wrong: "err == nil && len(tickets) < 0",
		verdict: "missed|" + stall, needs: withSingles, seed: 14,
	},
	{
		name:  "a fallback follows a call that may have gone",
		right: "t.State == ledger.Skipped || t.State == ledger.Failed)", wrong: "t.State == ledger.Skipped || t.State == ledger.Failed || t.State == ledger.Unknown)",
		verdict: secondCopy + "|without cause|cap exceeded", needs: withOptions, seed: 30, quick: true,
	},
	{
		name:  "a message that expires leaves its fallback untried",
		right: "AND data IS NOT NULL AND NOT", wrong: "AND false AND NOT",
		verdict: "never tried", needs: withOptions, seed: 13,
	},
	{
		name:  "a message from drumbeat.notify is never admitted",
		right: "WHERE id = ANY ($1) AND due_at = 'infinity'", wrong: "WHERE id = ANY ($1) AND send_at IS NOT NULL AND due_at = 'infinity'",
		verdict: "missed|" + stall, needs: withOptions, seed: 14,
	},
	{
		name:  "send_at is ignored",
		right: "o.SendAt != nil && o.SendAt.After(now)", wrong: "false",
		verdict: "early", needs: withOptions, seed: 29,
	},

	{
		name:  "opt-outs are ignored",
		right: "d = r.chosen(q)", wrong: "d = Decision{}",
		verdict: "opt-out ignored", needs: func(f features) bool { return f.optOuts }, seed: 8,
	},
	{
		name:  "an opt-in topic goes to those who have chosen nothing",
		right: "case q.Rules.OptIn && !d.namesTopic():", wrong: "case false:",
		verdict: "consent ignored", needs: func(f features) bool { return f.topicRules }, seed: 3,
	},
	{
		name:  "the frequency cap allows one more",
		right: "if others >= cap then", wrong: "if others > cap then",
		verdict: "cap exceeded", needs: func(f features) bool { return f.frequencyCap == 1 }, seed: 4,
	},
	{
		name:  "quiet hours go by the campaign's time zone",
		right: "batch.QuietHours.End(at, r.Timezone)", wrong: `batch.QuietHours.End(at, "")`,
		verdict: "quiet hours ignored", needs: func(f features) bool { return f.quietHours }, seed: 14,
	},
	{
		name:  "forget leaves a queued batch in its queue",
		right: "state = CASE state WHEN 'queued' THEN 'waiting' ELSE state END, due_at = CASE WHEN state <> 'queued' THEN due_at END", wrong: "due_at = due_at",
		verdict: "not forgotten", needs: func(f features) bool { return f.forget }, seed: 22,
	},
	{
		name:  "a sender ignores drumbeat pace",
		right: "return setting.Slower(slowed)", wrong: "return setting.Slower(pace.Pace{Period: slowed.Period})",
		verdict: "slowed lane's pace is broken", needs: func(f features) bool { return f.changesPace }, seed: 8,
	},

	{
		name:  "a batch that a queue loses stays lost",
		right: "SELECT id FROM overdue WHERE state = 'queued'", wrong: "SELECT id FROM overdue WHERE false",
		verdict: stall, needs: anySeed, seed: 4, quick: true,
	},
	{
		name:  "waits outlast a clock that is set back",
		right: "[]any{l.now().Add(clockTolerance)", wrong: "[]any{l.now().Add(24*time.Hour)",
		verdict: stall, needs: func(f features) bool { return f.clockSteps && !f.restore }, seed: 33,
	},
	{
		name:  "a statement may hang for a day",
		right: "return Usual", wrong: "return Bulk",
		verdict: "no deadline", needs: anySeed, seed: 1,
	},
	{
		name:  "a retry blocks its lane",
		right: "Step{Action: StepAside, Why:", wrong: "Step{Action: Redeliver, Wait: b.NotBefore.Sub(s.Now), Why:",
		verdict: stall, test: "TestAWSGoesOnWhileABatchWaitsForItsRetry",
	},
	{
		name:  "leases are not renewed",
		right: "if !leasedUntil.Before(needed) {", wrong: "if !leasedUntil.IsZero() {",
		verdict: stall, test: "TestAWSKeepsTheLeasesOfAQueueThatSlowsDown",
	},
	{
		name:  "a sender outruns Lambda's limit",
		right: "shortestInvocation = 100 * time.Millisecond", wrong: "shortestInvocation = time.Millisecond",
		verdict: stall, test: "TestAWSIsNotThrottledByMessagesThatNeedNoCall",
	},
}
