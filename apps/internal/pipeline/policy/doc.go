// Package policy makes the sender's decisions. Its functions are pure: they take what was read
// and the time, and return what to do, so each is tested as a table.
//
// [Next] says what a batch needs next, and [NextForSingle] the same for a single message.
//
// After a call, the provider's verdicts become a change for the ledger: [ForBatch] gives a
// ledger.Answer, [ForSingle] a ledger.Transition, and [ForTest] what the tester is told. The table
// of answers in docs/reference/guarantees.md is the same rules in words. One rule binds all three:
// whoever may have got the message is never sent to again before the provider's log has been asked.
package policy
