package app

import (
	"errors"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// Suppressor returns the email provider's own list of addresses that it will not deliver to.
func (a *App) Suppressor() (provider.Suppressor, error) {
	if err := a.Settings.RequireProvider(); err != nil {
		return nil, err
	}
	suppressor, ok := a.emailProvider().(provider.Suppressor)
	if !ok {
		return nil, errors.New("the email provider has no list to read; load a file with: drumbeat suppress import FILE")
	}
	return suppressor, nil
}
