package provider

import "context"

// Checker is a provider that can test its own settings. A check mails nobody and
// costs nothing, and its error names the cause and the fix.
type Checker interface {
	// CheckSending returns nil if the provider can be reached, and would let the account send.
	CheckSending(ctx context.Context) error
}

// LogChecker is a Log that can test itself in the same way.
type LogChecker interface {
	// CheckLog returns nil if a call whose answer was lost could be looked up.
	CheckLog(ctx context.Context) error
}
