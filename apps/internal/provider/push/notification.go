package push

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// largestPayload is both services' limit. It is measured on APNs's form, the longer, so that all of a person's devices get the same result.
const largestPayload = 4096

// Notification is one person's push.
type Notification struct {
	Title, Body string
	Data        map[string]string
	// CollapseID makes a device show a repeat in the place of the first.
	CollapseID string
	// ExpiresAt is zero for as long as the service keeps a push.
	ExpiresAt time.Time
	// Payload is Title, Body and Data, as APNs takes them.
	Payload []byte
}

// Lifetime says how long a service may keep trying, in seconds from now and since 1970. Both are empty if there is no limit.
func (n *Notification) Lifetime(now time.Time) (ttl, expiration string) {
	const longest = 28 * 24 * time.Hour // FCM refuses more
	if n.ExpiresAt.IsZero() {
		return "", ""
	}
	left := min(max(n.ExpiresAt.Sub(now), 0), longest)
	return fmt.Sprint(int64(left.Seconds())), fmt.Sprint(now.Add(left).Unix())
}

func newNotification(title, body string, data map[string]string) *Notification {
	alert := map[string]string{"body": body}
	if title != "" {
		alert["title"] = title
	}
	payload := map[string]any{"aps": map[string]any{"alert": alert, "sound": "default"}}
	for name, value := range data {
		payload[name] = value
	}
	return &Notification{Title: title, Body: body, Data: data, Payload: provider.JSON(payload)}
}

// checkContent finds what would fail for everybody.
func checkContent(m *message.Message) error {
	data := map[string]string{}
	for _, field := range m.Data {
		if isReserved(field.Name) {
			return fmt.Errorf("data has the key %.60q, which APNs or FCM does not allow; rename it", field.Name)
		}
		data[field.Name] = field.Value.Fixed()
	}
	if size := len(newNotification(m.Subject.Fixed(), m.Text.Fixed(), data).Payload); size > largestPayload {
		return fmt.Errorf("the push is %d bytes before any value is filled in, and the limit is %d; shorten subject, text_body or data", size, largestPayload)
	}
	return nil
}

// Check says why neither service would take someone's push, or is nil.
func Check(m *message.Message, r message.Recipient) error {
	if err := checkContent(m); err != nil {
		return err
	}
	_, err := notificationFor(m, r)
	return err
}

func notificationFor(m *message.Message, r message.Recipient) (*Notification, error) {
	note := newNotification(m.Subject.Render(r), m.Text.Render(r), m.RenderData(r))
	if len(note.Payload) > largestPayload {
		return nil, fmt.Errorf("with their values, the push is over the limit of %d bytes", largestPayload)
	}
	return note, nil
}

func isReserved(key string) bool {
	return slices.Contains([]string{"", "aps", "from", "message_type", "collapse_key", "notification", "gcm", "google"}, key) ||
		strings.HasPrefix(key, "google.") || strings.HasPrefix(key, "gcm.")
}
