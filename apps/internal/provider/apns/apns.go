// Package apns pushes through Apple's service. It does without sideshow/apns2, whose requests Go may replay and whose tokens take no clock.
package apns

import (
	"context"
	"crypto/ecdsa"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/push"
)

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

// A token goes into the path, where a stray one could draw an answer that looks like the account's fault.
var fitsPath = regexp.MustCompile(`^[\w-]{1,512}$`).MatchString

// Push implements push.Service.
func (s *service) Push(ctx context.Context, token string, note *push.Notification) push.Outcome {
	if !fitsPath(token) {
		return push.Outcome{Result: provider.Refused.Because("the token is not in APNs's form"), Suspect: "that the tokens are in hex"}
	}
	bearer, err := s.currentBearer()
	if err != nil {
		return push.Outcome{Result: provider.AccountFault.Because("cannot make a request to APNs: " + err.Error())}
	}
	header := http.Header{"Authorization": {bearer}, "Apns-Topic": {s.topic}, "Apns-Push-Type": {"alert"}, "Apns-Collapse-Id": {note.CollapseID}}
	answer, failure := post(ctx, s.Host, s.url+"/3/device/"+token, header, note.Payload)
	if answer == nil {
		return push.Outcome{Result: failure}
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

var isReason = regexp.MustCompile(`^[A-Za-z]{1,60}$`).MatchString

func (s *service) judge(answer *provider.Answer) push.Outcome {
	if answer.Status == http.StatusOK && answer.Header.Get("Apns-Id") != "" {
		return push.Outcome{Result: provider.Result{Verdict: provider.Accepted}}
	}
	var body struct{ Reason string }
	if json.Unmarshal(answer.Body, &body) != nil || !isReason(body.Reason) {
		body.Reason = ""
	}
	o := push.Outcome{Result: answer.ByStatus("APNs", body.Reason, s.Now())}
	if answer.Status/100 != 4 {
		return o
	}
	switch body.Reason {
	case "Unregistered", "ExpiredToken":
		o.Verdict, o.Dead = provider.Refused, answer.Status == http.StatusGone
	case "BadDeviceToken", "DeviceTokenNotForTopic":
		o.Verdict, o.Suspect = provider.Refused, destination
	case "PayloadTooLarge":
		o.Verdict = provider.Refused
	case "TooManyRequests":
		o.Verdict = provider.Later
	case "IdleTimeout":
		o.Verdict = provider.Unavailable
	case "BadTopic", "MissingTopic", "TopicDisallowed":
		o.Verdict, o.Reason = provider.AccountFault, o.Reason+"; set DRUMBEAT_APNS_TOPIC to the app's bundle ID"
	case "ExpiredProviderToken":
		o.Reason += "; check this machine's clock"
	case "InvalidProviderToken":
		o.Reason += "; check " + credentials
	}
	if o.Verdict == provider.TooLarge { // a smaller call would make the same requests
		o.Verdict = provider.Refused
	}
	return o
}

// Check implements push.Service. It pushes to a token that no device has.
func (s *service) Check(ctx context.Context) error {
	o := s.Push(ctx, "0", &push.Notification{Payload: []byte(`{"aps":{}}`), CollapseID: "check"})
	if o.Verdict == provider.Refused {
		return nil
	}
	return fmt.Errorf("the check of APNs, at DRUMBEAT_APNS_URL, failed: %s", o.Reason)
}

// Close ends idle connections.
func (s *service) Close() error {
	(&http.Client{Transport: s.Transport}).CloseIdleConnections()
	return nil
}
