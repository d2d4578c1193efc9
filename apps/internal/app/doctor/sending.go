package doctor

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

func (a doctor) providerChecks(ch string) []check {
	name := ch
	if ch == channel.Email {
		name = "provider key"
	}
	checks := []check{{name, "", func(ctx context.Context) (Grade, string, error) { return a.checkSending(ctx, ch) }}}
	if ch == channel.Email && a.Providers.Email.HasLog {
		checks = append(checks, check{"provider logs", name, a.checkLog})
	}
	return checks
}

func (a doctor) checkSending(ctx context.Context, channel string) (Grade, string, error) {
	p, err := a.Provider(ctx, channel)
	if err != nil {
		return Fault, "", err
	}
	checker, ok := p.(provider.Checker)
	if !ok {
		return Notable, "it is set, but cannot be checked without sending; try it with drumbeat test", nil
	}
	return Good, "the settings work, for " + p.Account(), checker.CheckSending(ctx)
}

func (a doctor) checkLog(ctx context.Context) (Grade, string, error) {
	p, err := a.Provider(ctx, channel.Email)
	if log, ok := p.(provider.LogChecker); ok {
		err = log.CheckLog(ctx)
	}
	if err != nil {
		return Fault, "", fmt.Errorf("a call whose answer is lost would stay unknown: %w", err)
	}
	return Good, "the key can read them, so a lost answer can be settled", nil
}

func (a doctor) checkSlack(ctx context.Context) (Grade, string, error) {
	slack, set := a.Slack().(outbox.Slack)
	if !set {
		return Notable, "reports and alerts go only to the log; to get them in Slack, set DRUMBEAT_SLACK_WEBHOOK_URL", nil
	}
	return Good, "the webhook works", slack.Check(ctx)
}

// checkLinks asks the gateway as a recipient's browser would.
func (a doctor) checkLinks(ctx context.Context) (Grade, string, error) {
	base := a.Settings.PublicURL
	if base == "" {
		return Notable, notice.NoLinkWarning, nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/healthz", nil)
	if err != nil {
		return Fault, "", err
	}
	const fix = "; start the gateway, by drumbeat serve --listen or on AWS, and check DRUMBEAT_PUBLIC_URL"
	response, err := a.HTTPClient().Do(request)
	if err != nil {
		return Fault, "", fmt.Errorf("unsubscribe links would be dead: %w"+fix, err)
	}
	_ = response.Body.Close() // only the status matters
	switch {
	case response.StatusCode != http.StatusOK:
		return Fault, fmt.Sprintf("unsubscribe links would be dead: %s/healthz answers %d"+fix, base, response.StatusCode), nil
	case !strings.HasPrefix(base, "https://"):
		return Notable, "the gateway answers, but mailbox providers honour one-click unsubscribe only over https", nil
	}
	return Good, "the gateway answers at " + base, nil
}

func (a doctor) checkWebhooks(context.Context) (Grade, string, error) {
	if unset := a.Providers.Email.NoEvents; unset != nil {
		return Notable, unset.Error() + ", so no bounce or complaint is heard of, and no brake applies", nil //nolint:nilerr // it is optional
	}
	return Good, "events are believed; the provider is to post them to " + a.Settings.PublicURL + "/webhooks/" + a.Providers.Email.Name, nil
}
