package app

import (
	"context"
	"io"
	"sync"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// providers has one for each channel, so that its lanes share connections and tokens.
type providers struct {
	mu        sync.Mutex
	byChannel map[string]provider.Provider
}

// Provider returns a channel's provider, or an error that names the settings which it lacks. It makes no request.
func (a *App) Provider(ctx context.Context, channel string) (p provider.Provider, err error) {
	a.providers.mu.Lock()
	defer a.providers.mu.Unlock()
	if p = a.providers.byChannel[channel]; p != nil {
		return p, nil
	}
	if err = a.Settings.RequireProvider(channel); err != nil {
		return nil, err
	} else if channel == message.Email {
		p, err = a.emailProvider(ctx)
	} else {
		p, err = a.channelProvider(channel)
	}
	if err != nil {
		return nil, err
	}
	if a.providers.byChannel == nil {
		a.providers.byChannel = map[string]provider.Provider{}
	}
	a.providers.byChannel[channel] = p
	return p, nil
}

func (p *providers) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, each := range p.byChannel {
		if closer, ok := each.(io.Closer); ok {
			_ = closer.Close() // only idle connections are left
		}
	}
}
