package app

import (
	"context"
	"errors"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// Suppressor returns the email provider's own list of addresses that it will not deliver to.
func (a *App) Suppressor(ctx context.Context) (provider.Suppressor, error) {
	p, err := a.Provider(ctx, message.Email)
	if err != nil {
		return nil, err
	}
	suppressor, ok := p.(provider.Suppressor)
	if !ok {
		return nil, errors.New("the email provider has no list to read; load a file with: drumbeat suppress import FILE")
	}
	return suppressor, nil
}
