// Package ledger is the record of what happened to each person, and the only code that changes it.
// To read it for people, use package report; for its tables, see schema/schema.sql.
//
// # The parts
//
// [New] returns a [Ledger] with a narrow type for each thing that has a state:
//
//	Runs         start, snapshot, pause, resume, cancel, redrive, finish
//	Lanes        release a window of batches to a queue, hold, sweep up what was lost
//	Batches      read, claim, record the answer, settle a lost one
//	Singles      the same for single messages, which belong to no run
//	DeadLetters  file and close what a queue gave up on
//	Sequences    start the runs of steps, and say who is due for them
//	Experiments  end the tests of variants, and count conversions
//	Totals       keep the provider's own count of a run's deliveries
//
// The Ledger's own methods span all of them, as [Ledger.Heartbeat] and [Ledger.Forget] do. They are
// one package because one transaction often changes several.
//
// # Sending a batch
//
//	b, err := l.Batches.Read(ctx, ticket)
//	claimed, err := l.Batches.Claim(ctx, b, claim) // committed before the call
//	// Call the provider, once.
//	open, err := l.Batches.Record(ctx, claimed, answer)
//
// A batch moves like this, and is split when its members' outcomes differ:
//
//	waiting -> queued -> sending -> sent
//	   ^         |  ^       |-----> unknown -> sent, or waiting
//	   '---------'  '-------'       failed  -> waiting, by a redrive
//
// A claim that is never recorded becomes unknown, and is not sent again until it has been settled.
//
// # Late and repeated callers
//
// Every change checks the state that it leaves. If that has moved on, nothing is changed and the
// error is [ErrStale], after which the caller reads again. Locks are taken in one order: lane, run,
// batch. A notice for Slack is stored in the transaction of the fact that it reports.
//
// Any error rolls a transaction back, so its steps are often listed in a cmp.Or, which returns the first error.
package ledger
