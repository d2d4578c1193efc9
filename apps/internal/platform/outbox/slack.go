package outbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
)

// Slack asks for under 4,000 characters.
const slackLimit = 3900

// Slack posts plain text to an incoming webhook.
type Slack struct {
	URL    string
	Client *http.Client
}

// Deliver implements Sink. Escaping and formatting are dealt with here alone, so
// no campaign name or provider's error can become a mention, a disguised link or markup.
func (s Slack) Deliver(ctx context.Context, text string) error {
	body, _ := json.Marshal(map[string]any{"text": escapeToFit(text), "mrkdwn": false}) // a string always encodes
	return s.post(ctx, body)
}

func (s Slack) post(ctx context.Context, body []byte) error {
	return postJSON(ctx, s.Client, s.URL, http.Header{}, body, func(status int) bool {
		return status != http.StatusTooManyRequests && status != http.StatusRequestTimeout && status < 500
	})
}

// What a webhook that works says to a message with nothing in it.
var emptyMessageRefusals = []string{"no_text", "invalid_payload", "missing_text_or_fallback_or_attachments"}

// Check returns nil if the URL is a webhook that works. It shows nothing in the
// channel, and its error names the cause and the fix.
func (s Slack) Check(ctx context.Context) error {
	const fix = "set DRUMBEAT_SLACK_WEBHOOK_URL to the whole URL of an incoming webhook, from the Slack app's settings"
	err := s.post(ctx, []byte("{}"))
	refusal, answered := errors.AsType[*refusedError](err)
	switch {
	case err == nil:
		return errors.New("the server took an empty message, which Slack would refuse; " + fix)
	case !answered:
		return fmt.Errorf("cannot reach Slack: %w; check the network and DRUMBEAT_SLACK_WEBHOOK_URL", err)
	case refusal.status == http.StatusBadRequest && slices.Contains(emptyMessageRefusals, refusal.body):
		return nil
	case !refusal.final:
		return fmt.Errorf("the check got no verdict, because Slack is busy or down (%w); try again later", err)
	case refusal.body == "channel_is_archived" || refusal.body == "channel_not_found":
		return fmt.Errorf("the webhook's channel is gone (%w); restore it, or make a webhook for another and %s", err, fix)
	case refusal.body == "action_prohibited":
		return fmt.Errorf("the webhook may not post in its channel (%w); ask an admin of the Slack workspace to allow it", err)
	}
	return fmt.Errorf("the webhook is wrong or was revoked (%w); %s", err, fix)
}

var slackEscapes = map[rune]string{'&': "&amp;", '<': "&lt;", '>': "&gt;"}

// LinkLine begins a notice's last line, if that is a link. The URL is bare, and Slack links it.
const LinkLine = "\nIn the console: "

// escapeToFit cuts a long notice before its link.
func escapeToFit(text string) string {
	var link string
	if at := strings.LastIndex(text, LinkLine); at >= 0 {
		text, link = text[:at], escape(text[at:], slackLimit*2/3)
	}
	return escape(text, slackLimit-len(link)) + link
}

func escape(text string, limit int) string {
	var out strings.Builder
	for _, r := range text {
		if out.Len() >= limit {
			out.WriteRune('…')
			break
		}
		out.WriteString(cmp.Or(slackEscapes[r], string(r)))
	}
	return out.String()
}

// Log stands in for Slack when no webhook is set.
type Log struct{ Logger *slog.Logger }

// Deliver implements Sink.
func (l Log) Deliver(ctx context.Context, text string) error {
	l.Logger.WarnContext(ctx, "notice", "text", text)
	return nil
}
