package provider

import "context"

// SendingChecker is a provider that can test its own settings. A check mails nobody and
// costs nothing, and its error names the cause and the fix.
type SendingChecker interface {
	// CheckSending returns nil if the provider can be reached, and would let the account send.
	CheckSending(ctx context.Context) error
}

// Checker is a SendingChecker that has a Log.
type Checker interface {
	SendingChecker
	// CheckLog returns nil if a call whose answer was lost could be looked up.
	CheckLog(ctx context.Context) error
}
