package twilio

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// WebhookPath is where the gateway takes status callbacks and incoming messages.
const WebhookPath = "/webhooks/twilio"

var (
	isE164   = lazyregexp.New(`^\+[1-9]\d{4,14}$`).MatchString
	isCallID = lazyregexp.New(`^[\w-]{1,64}$`).MatchString
)

// WebhookReader accepts only what is signed with authToken, and nothing if that is empty.
func WebhookReader(authToken, publicURL string) provider.WebhookReader {
	return func(request *http.Request, body []byte) ([]provider.Feedback, error) {
		if authToken == "" {
			return nil, fmt.Errorf("%w: DRUMBEAT_TWILIO_AUTH_TOKEN is not set", provider.ErrUnsigned)
		}
		form, err := url.ParseQuery(string(body))
		if err != nil {
			return nil, fmt.Errorf("%w: the body is not a form", provider.ErrUnsigned)
		}
		target := cmp.Or(publicURL, "https://"+request.Host) + WebhookPath
		if request.URL.RawQuery != "" {
			target += "?" + request.URL.RawQuery
		}
		if !isSigned(request.Header.Get("X-Twilio-Signature"), authToken, target, form) {
			return nil, provider.ErrUnsigned
		}
		f := readStatus(form, request.URL.Query())
		if status := form.Get("MessageStatus"); status == "" || status == "received" {
			f = readReply(form)
		}
		if !isE164(string(f.Address)) || f.Kind == 0 && f.CallID == "" && f.Suppress == "" && !f.OptIn {
			return nil, nil
		}
		f.Channel = channel.SMS
		return []provider.Feedback{f}, nil
	}
}

// isSigned tries the URL with and without its port, since Twilio signs either.
func isSigned(signature, authToken, target string, form url.Values) bool {
	given, err := base64.StdEncoding.DecodeString(signature)
	parsed, urlErr := url.Parse(target)
	if err != nil || urlErr != nil {
		return false
	}
	var fields strings.Builder
	for _, name := range slices.Sorted(maps.Keys(form)) {
		for _, value := range slices.Sorted(slices.Values(form[name])) {
			fields.WriteString(name + value)
		}
	}
	bare := strings.TrimSuffix(parsed.Host, ":"+parsed.Port())
	port := cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme])
	return slices.ContainsFunc([]string{bare, bare + ":" + port}, func(host string) bool {
		mac := hmac.New(sha1.New, []byte(authToken))
		mac.Write([]byte(strings.Replace(target, "//"+parsed.Host, "//"+host, 1) + fields.String()))
		return hmac.Equal(mac.Sum(nil), given)
	})
}

// readStatus names the call and the person for any status, since each shows that Twilio took the message.
func readStatus(form, query url.Values) provider.Feedback {
	f := provider.Feedback{Address: message.Address(form.Get("To"))}
	if person, err := hex.DecodeString(query.Get("person")); err == nil && len(person) == len(f.Person) && isCallID(query.Get("call")) {
		f.CallID, f.Person = query.Get("call"), message.Pseudonym(person)
	}
	switch form.Get("MessageStatus") {
	case "delivered":
		f.Kind = message.Delivered
	case "undelivered", "failed":
		// A messaging service accepts first, and reports here what a plain send would have refused.
		code, _ := strconv.Atoi(form.Get("ErrorCode"))
		f.Kind, f.Suppress = message.Undelivered, byCode[code].Suppress
		if f.Suppress != "" {
			f.Detail = reasonFor(code)
		}
		if f.Suppress == message.ForBounce {
			f.Kind = message.Bounced
		} else if code > 0 {
			f.Code = strconv.Itoa(code)
		}
	}
	return f
}
