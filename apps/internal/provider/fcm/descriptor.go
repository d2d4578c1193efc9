package fcm

import (
	"context"
	"encoding/json"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/push"
)

func init() {
	provider.Register(provider.Descriptor{Name: "fcm", Channel: channel.Push, Default: true, Configure: configure})
}

var keyFile = config.KeyFile("the text of a service account's JSON file, which has a private_key", func(text string) string {
	var a account
	if json.Unmarshal([]byte(text), &a) != nil || a.PrivateKey == "" {
		return ""
	}
	return text
})

func configure(lookup config.Lookup, host provider.Host) provider.Setup {
	s := &service{Host: host}
	credentials := lookup(config.Setting{Name: "FCM_CREDENTIALS", Secret: true, Form: keyFile, Required: "a Firebase service account's JSON, or set DRUMBEAT_APNS_KEY, or both",
		Doc: "A service account's JSON, or its base64. It gives the project and the token URL"})
	s.url = lookup(config.Setting{Name: "FCM_URL", Default: "https://fcm.googleapis.com", Form: config.HTTPURL, Doc: "Another endpoint, such as a stand-in"})
	return provider.Setup{Wanted: credentials != "", New: func(context.Context) (_ provider.Provider, err error) {
		s.account, err = parseAccount(credentials)
		if err != nil {
			return nil, config.Invalid("FCM_CREDENTIALS", err)
		}
		return &push.Provider{FCM: s}, nil
	}}
}
