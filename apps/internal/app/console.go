package app

import (
	"context"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/console"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/send"
)

func (a *App) console(p Platform) *console.Console {
	return &console.Console{
		Ledger: a.Ledger, Audience: a.Audience, Consent: a.Consent, Keys: a.Keys, Log: a.logFor("console"),
		Preview: func(ctx context.Context, d ledger.Definition, userID string) (*message.Message, message.Recipient, error) {
			return a.Sender(d.Channel).Preview(ctx, d, userID)
		},
		CannotTry: func(ctx context.Context, channel string) (err error) {
			if err = p.NoTestSends; err == nil {
				_, err = a.Provider(ctx, channel)
			}
			return err
		},
		Try: func(ctx context.Context, d ledger.Definition, to, as, locale string) (*message.Message, error) {
			return a.Try(ctx, d, &send.Trial{To: to, As: as, Locale: locale})
		},
	}
}

// Try makes a test send, and leaves the trial spelled as it was sent.
func (a *App) Try(ctx context.Context, d ledger.Definition, trial *send.Trial) (*message.Message, error) {
	sender := a.Sender(d.Channel)
	err := a.Ledger.CheckDeployment(ctx)
	if err == nil {
		err = trial.Spell(ctx, a.Audience, d.Channel)
	}
	if err == nil {
		sender.Provider, err = a.Provider(ctx, d.Channel)
	}
	if err != nil {
		return nil, err
	}
	return sender.Try(ctx, d, *trial)
}
