package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// checkThroughput says nothing unless an account's pace on a channel is more than it can carry. An SMS counts as one segment.
func (a doctor) checkThroughput(ctx context.Context, channel string) (string, error) {
	var warnings []error
	for _, account := range a.Providers.AccountsOn(channel) {
		p, _ := account.Provider(ctx, channel) // its own row says what is missing
		at := a.Rules.Paces[channel].Slower(a.Rules.AccountPaces[channel][account.Name])
		switch warning := provider.PaceWarning(ctx, p, "", at, 1); {
		case warning == "":
		case account.Name == config.DefaultAccount:
			warnings = append(warnings, errors.New(warning))
		default:
			warnings = append(warnings, fmt.Errorf("for the account %s, %s", account.Name, warning))
		}
	}
	if len(warnings) == 0 {
		return "", nil
	}
	return "", note(errors.Join(warnings...).Error())
}
