package apns

import (
	"context"
	"crypto/elliptic"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"regexp"
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/push"
)

func init() {
	provider.Register(provider.Descriptor{Name: "apns", Channel: channel.Push, Configure: configure})
}

var (
	keyFile  = config.KeyFile("the text of a .p8 file, from -----BEGIN PRIVATE KEY----- on", asPEM)
	appleID  = config.Matching("an ID of 10 capitals and digits, as Apple's developer site shows it", `^[A-Z0-9]{10}$`)
	bundleID = config.Matching("an app's bundle ID, such as com.example.app", `^[\w.-]{1,200}$`)
	pemBlock = regexp.MustCompile(`-----BEGIN ((?:EC )?PRIVATE KEY)-----([^-]+)-----END `)
)

func configure(lookup config.Lookup, host provider.Host) provider.Setup {
	s := &service{Host: host}
	key := lookup(config.Setting{Name: "APNS_KEY", Secret: true, Form: keyFile, Required: "the text of the .p8 file from Apple",
		Doc: "The text of the `.p8` file, or its base64. Line breaks may be written `\\n`"})
	s.keyID = lookup(config.Setting{Name: "APNS_KEY_ID", Form: appleID, Required: "that key's ID", Doc: "That key's ID"})
	s.teamID = lookup(config.Setting{Name: "APNS_TEAM_ID", Form: appleID, Required: "your Apple team's ID", Doc: "Your Apple team's ID"})
	s.topic = lookup(config.Setting{Name: "APNS_TOPIC", Form: bundleID, Required: "your app's bundle ID, such as com.example.app",
		Doc: "The app's bundle ID. A deployment pushes to one app"})
	s.url = lookup(config.Setting{Name: "APNS_URL", Default: "https://api.push.apple.com", Form: config.HTTPURL,
		Doc: "`https://api.sandbox.push.apple.com` for development builds"})
	return provider.Setup{Wanted: key+s.keyID+s.teamID+s.topic != "", New: func(context.Context) (_ provider.Provider, err error) {
		s.key, err = jwt.ParseECPrivateKeyFromPEM([]byte(key))
		if err != nil || s.key.Curve != elliptic.P256() {
			return nil, config.Invalid("APNS_KEY", errors.New("not a P-256 private key; give the text of the .p8 file from Apple's developer site"))
		}
		s.url, s.Transport = strings.TrimRight(s.url, "/"), overHTTP2(host.Transport)
		return &push.Provider{APNs: s}, nil
	}}
}

// asPEM mends line breaks that have become \n or spaces.
func asPEM(text string) string {
	match := pemBlock.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	key, err := base64.StdEncoding.DecodeString(strings.NewReplacer(`\n`, "", `\r`, "", " ", "", "\t", "").Replace(match[2]))
	if err != nil {
		return ""
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: match[1], Bytes: key}))
}
