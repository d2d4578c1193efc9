package fcm

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
	oauthjwt "golang.org/x/oauth2/jwt"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

var keyFile = config.KeyFile("the text of a service account's JSON file, which has a private_key", func(text string) string {
	var a account
	_ = json.Unmarshal([]byte(text), &a) // parseAccount explains the other fields
	if a.PrivateKey == "" {
		return ""
	}
	return text
})

const (
	scope        = "https://www.googleapis.com/auth/firebase.messaging"
	grantTimeout = 10 * time.Second
)

// account is a service account's JSON file.
type account struct {
	Project    string `json:"project_id"`
	Email      string `json:"client_email"`
	KeyID      string `json:"private_key_id"`
	PrivateKey string `json:"private_key"`
	TokenURL   string `json:"token_uri"`
}

func parseAccount(credentials string) (a account, err error) {
	const fix = "; give the whole JSON file from Firebase's Project settings, Service accounts"
	_ = json.Unmarshal([]byte(credentials), &a) // keyFile has checked it
	if a.Project == "" || a.Email == "" {
		return a, errors.New("it has no project_id or client_email" + fix)
	}
	if !config.HTTPURL.Fits(a.TokenURL) {
		return a, errors.New("its token_uri is not a URL" + fix)
	}
	a.PrivateKey = strings.ReplaceAll(a.PrivateKey, `\n`, "\n")
	if _, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(a.PrivateKey)); err != nil {
		return a, errors.New("its private_key is not an RSA key" + fix)
	}
	return a, nil
}

// grant is an access token or else a failure, which is never Lost, since no push has been made.
type grant struct {
	token   string
	renewAt time.Time
	failure provider.Result
}

// currentGrant renews the grant if need be, by one request whose result all who are waiting share.
func (s *service) currentGrant(ctx context.Context) *grant {
	renewed := s.renewal.DoChan("", func() (any, error) {
		g := s.grant.Load()
		if g == nil || !s.Now().Before(g.renewAt) {
			g = s.requestGrant()
			s.grant.Store(g)
		}
		return g, nil
	})
	select {
	case result := <-renewed:
		return result.Val.(*grant)
	case <-ctx.Done():
		return &grant{failure: provider.Unavailable.Because("no access token for FCM: timed out")}
	}
}

func (s *service) requestGrant() *grant {
	a, recorder := s.account, &provider.Recorder{Transport: s.Transport, Timeout: grantTimeout}
	settings := oauthjwt.Config{Email: a.Email, PrivateKey: []byte(a.PrivateKey), PrivateKeyID: a.KeyID, TokenURL: a.TokenURL, Scopes: []string{scope}}
	token, err := settings.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, recorder.Client())).Token()
	now := s.Now().Round(0) // the monotonic clock may stand still in a frozen Lambda
	failure := recorder.Failure
	switch {
	case err == nil && token.AccessToken != "":
		return &grant{token: token.AccessToken, renewAt: now.Add(time.Until(token.Expiry) / 10 * 9)}
	case !recorder.Made:
		failure = provider.AccountFault.Because(err.Error())
	case recorder.Answer != nil:
		var body struct{ Error string }
		_ = json.Unmarshal(recorder.Answer.Body, &body) // the status speaks for a body that is not Google's
		failure = recorder.Answer.ByStatus("Google", body.Error, now)
	}
	switch failure.Verdict {
	case provider.Lost:
		failure.Verdict = provider.Unavailable
	case provider.AccountFault, provider.CampaignFault, provider.TooLarge:
		failure.Verdict = provider.AccountFault
		failure.Reason += "; check DRUMBEAT_FCM_CREDENTIALS, and this machine's clock"
	}
	failure.Reason = "no access token for FCM: " + failure.Reason
	return &grant{failure: failure}
}
