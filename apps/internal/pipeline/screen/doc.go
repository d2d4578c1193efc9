// Package screen decides who gets a message now. Runs, single messages, test sends and plans all go
// through it, so a plan shows what a run would do.
//
// Prepare the content once, and then screen people a batch at a time:
//
//	content, err := screener.Prepare(ctx, definition, screen.ForRun, runID)
//	result, err := screener.People(ctx, content, userIDs)
//	call := result.NewCall(size)
//
// A [Result] sorts them into recipients, those who are skipped, and those who must wait. An
// audience.Fault is the campaign's to mend. After any other error nobody may be sent to.
package screen
