// Package apns pushes through Apple's service. It does without sideshow/apns2, whose requests Go may replay and whose tokens take no clock.
package apns

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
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
	pemBlock = lazyregexp.New(`-----BEGIN ((?:EC )?PRIVATE KEY)-----([^-]+)-----END `)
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

// Apple refuses a JWT that is over an hour old, and a new one within 20 minutes of the last.
const jwtLife = 40 * time.Minute

const (
	credentials = "DRUMBEAT_APNS_KEY, DRUMBEAT_APNS_KEY_ID and DRUMBEAT_APNS_TEAM_ID"
	destination = "DRUMBEAT_APNS_URL (a development build needs Apple's sandbox) and DRUMBEAT_APNS_TOPIC"
)

// service is one app at APNs.
type service struct {
	provider.Host
	url, keyID, teamID, topic string
	key                       *ecdsa.PrivateKey

	// signing keeps a burst of requests from each making a JWT.
	signing sync.Mutex
	bearers cache.Cache[string, string]
}

// Account implements push.Service.
func (s *service) Account() string { return "apns:" + s.topic }

const longestToken = 512

// A token goes into the path, where a stray one could draw an answer that looks like the account's fault.
var fitsPath = lazyregexp.New(`^[\w-]+$`).MatchString

// Push implements push.Service.
func (s *service) Push(ctx context.Context, token string, note *push.Notification) provider.Result {
	if len(token) > longestToken || !fitsPath(token) {
		return push.SuspectToken("the token is not in APNs's form", "that the tokens are in hex")
	}
	bearer, err := s.currentBearer()
	if err != nil {
		return provider.AccountFault.Because("cannot make a request to APNs: " + err.Error())
	}
	header := http.Header{"Authorization": {bearer}, "Apns-Topic": {s.topic}, "Apns-Push-Type": {"alert"}, "Apns-Collapse-Id": {note.CollapseID}}
	if _, expiration := note.Lifetime(s.Now()); expiration != "" {
		header.Set("Apns-Expiration", expiration)
	}
	answer, failure := post(ctx, s.Host, s.url+"/3/device/"+token, header, note.Payload)
	if answer == nil {
		return failure
	}
	return s.judge(answer)
}

func (s *service) currentBearer() (string, error) {
	s.signing.Lock()
	defer s.signing.Unlock()
	now := s.Now().Round(0) // the monotonic clock may stand still in a frozen Lambda
	return s.bearers.Get(s.keyID, now, jwtLife, func() (string, error) {
		token := jwt.NewWithClaims(jwt.SigningMethodES256, jwt.MapClaims{"iss": s.teamID, "iat": now.Unix()})
		token.Header["kid"] = s.keyID
		signed, err := token.SignedString(s.key)
		return "bearer " + signed, err
	})
}

var isReason = lazyregexp.New(`^[A-Za-z]{1,60}$`).MatchString

func (s *service) judge(answer *provider.Answer) provider.Result {
	if answer.Status == http.StatusOK && answer.Header.Get("Apns-Id") != "" {
		return provider.Result{Verdict: provider.Accepted}
	}
	var body struct {
		Reason    string
		Timestamp int64
	}
	_ = json.Unmarshal(answer.Body, &body) // the status speaks for a body that is not Apple's
	if !isReason(body.Reason) {
		body.Reason = ""
	}
	result := answer.ByStatus("APNs", body.Reason, s.Now())
	if answer.Status/100 != 4 {
		return result
	}
	switch body.Reason {
	case "Unregistered", "ExpiredToken":
		result.Verdict = provider.Refused
		if answer.Status == http.StatusGone {
			result.DeadSince = s.Now()
			if body.Timestamp > 0 && body.Timestamp < result.DeadSince.UnixMilli() {
				result.DeadSince = time.UnixMilli(body.Timestamp)
			}
		}
	case "BadDeviceToken", "DeviceTokenNotForTopic":
		return push.SuspectToken(result.Reason, destination)
	case "PayloadTooLarge":
		result.Verdict = provider.Refused
	case "TooManyRequests":
		result.Verdict = provider.Later
	case "IdleTimeout":
		result.Verdict = provider.Unavailable
	case "BadTopic", "MissingTopic", "TopicDisallowed":
		result.Verdict, result.Reason = provider.AccountFault, result.Reason+"; set DRUMBEAT_APNS_TOPIC to the app's bundle ID"
	case "ExpiredProviderToken":
		result.Reason += "; check this machine's clock"
	case "InvalidProviderToken":
		result.Reason += "; check " + credentials
	}
	if result.Verdict == provider.TooLarge { // a smaller call would make the same requests
		result.Verdict = provider.Refused
	}
	return result
}

// Check implements push.Service. It pushes to a token that no device has.
func (s *service) Check(ctx context.Context) error {
	result := s.Push(ctx, "0", &push.Notification{Payload: []byte(`{"aps":{}}`), CollapseID: "check"})
	if result.Verdict == provider.Refused {
		return nil
	}
	return fmt.Errorf("the check of APNs, at DRUMBEAT_APNS_URL, failed: %s", result.Reason)
}

// Close ends idle connections.
func (s *service) Close() error {
	(&http.Client{Transport: s.Transport}).CloseIdleConnections()
	return nil
}

// asPEM restores line breaks that have become \n or spaces.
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
