// Package logging makes loggers that never print an address or a secret.
package logging

import (
	"io"
	"log/slog"
	"strings"
	"sync"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// A password this short would blank out ordinary words, and is no secret.
const shortestSecret = 8

var addressLike = lazyregexp.New(`[^\s<>"(),;:\[\]]+@[^\s<>"'(),;:\[\]]+`)

// WithoutAddresses blanks whatever looks like an email address. Providers and
// PostgreSQL quote them in errors, and neither logs nor the ledger may hold one.
func WithoutAddresses(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return addressLike.ReplaceAllString(text, "[address]")
}

// Options says how to log.
type Options struct {
	JSON  bool
	Level slog.Level
	// Secrets, if set, returns a list that only grows.
	Secrets func() []string
}

// New returns a logger that writes to w.
func New(w io.Writer, options Options) *slog.Logger {
	withoutSecrets := secretRemover(options.Secrets)
	handlerOptions := &slog.HandlerOptions{
		Level: options.Level,
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			kind := attr.Value.Kind()
			if attr.Key != slog.LevelKey && (kind == slog.KindString || kind == slog.KindAny) {
				attr.Value = slog.StringValue(WithoutAddresses(withoutSecrets(attr.Value.String())))
			}
			return attr
		},
	}
	if options.JSON {
		return slog.New(slog.NewJSONHandler(w, handlerOptions))
	}
	return slog.New(slog.NewTextHandler(w, handlerOptions))
}

func secretRemover(secrets func() []string) func(string) string {
	if secrets == nil {
		return func(text string) string { return text }
	}
	var mu sync.Mutex
	var pairs []string
	known, replacer := 0, strings.NewReplacer()
	return func(text string) string {
		mu.Lock()
		defer mu.Unlock()
		for _, secret := range secrets()[known:] {
			if known++; len(secret) >= shortestSecret {
				pairs = append(pairs, secret, "[secret]")
				replacer = strings.NewReplacer(pairs...)
			}
		}
		return replacer.Replace(text)
	}
}
