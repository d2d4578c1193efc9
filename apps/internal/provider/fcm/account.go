package fcm

import (
	"context"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

const (
	scope        = "https://www.googleapis.com/auth/firebase.messaging"
	grantTimeout = 10 * time.Second
)

// account trades a service account's key for access tokens (RFC 7523). x/oauth2 would, but by the system's clock and past any deadline.
type account struct {
	Project    string `json:"project_id"`
	Email      string `json:"client_email"`
	KeyID      string `json:"private_key_id"`
	PrivateKey string `json:"private_key"`
	TokenURL   string `json:"token_uri"`

	options Options
	key     *rsa.PrivateKey

	mu      sync.Mutex
	current *grant
}

// grant is one request for a token, whose result all who wait for it share.
type grant struct {
	done    chan struct{}
	bearer  string
	renewAt time.Time
	failure provider.Result
}

func newAccount(options Options) (a *account, err error) {
	const fix = "; give the whole JSON file from Firebase's Project settings, Service accounts"
	a = &account{options: options}
	if json.Unmarshal([]byte(options.Credentials), a) != nil || a.Project == "" || a.Email == "" {
		return nil, errors.New("it has no project_id or client_email" + fix)
	}
	if to, err := url.Parse(a.TokenURL); err != nil || to.Host == "" || to.Scheme != "https" && to.Scheme != "http" {
		return nil, errors.New("its token_uri is not a URL" + fix)
	}
	if a.key, err = jwt.ParseRSAPrivateKeyFromPEM([]byte(strings.ReplaceAll(a.PrivateKey, `\n`, "\n"))); err != nil {
		return nil, errors.New("its private_key is not an RSA key" + fix)
	}
	return a, nil
}

// bearer returns an Authorization header, or else a result that is never Lost, since no push has been made.
func (a *account) bearer(ctx context.Context) (string, provider.Result) {
	a.mu.Lock()
	g := a.current
	if g == nil || g.isDone() && (g.bearer == "" || !a.options.Now().Before(g.renewAt)) {
		g = &grant{done: make(chan struct{})}
		a.current = g
		go a.fetch(context.WithoutCancel(ctx), g) // other calls may be waiting for it too
	}
	a.mu.Unlock()
	select {
	case <-g.done:
		return g.bearer, g.failure
	case <-ctx.Done():
		return "", provider.Result{Verdict: provider.Unavailable, Reason: "no access token for FCM: timed out"}
	}
}

func (g *grant) isDone() bool {
	select {
	case <-g.done:
		return true
	default:
		return false
	}
}

// discard forgets a token that FCM has refused.
func (a *account) discard(bearer string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if g := a.current; g != nil && g.isDone() && g.bearer == bearer {
		a.current = nil
	}
}

func (a *account) fetch(ctx context.Context, g *grant) {
	defer close(g.done)
	ctx, cancel := context.WithTimeout(ctx, grantTimeout)
	defer cancel()
	now := a.options.Now().Round(0) // the monotonic clock may stand still in a frozen Lambda
	answer, failure := a.ask(ctx, now)
	if answer != nil {
		var body struct {
			Token   string `json:"access_token"`
			Seconds int32  `json:"expires_in"`
			Error   string `json:"error"`
		}
		if json.Unmarshal(answer.Body, &body) == nil && answer.Status == http.StatusOK && body.Token != "" {
			g.bearer, g.renewAt = "Bearer "+body.Token, now.Add(time.Duration(body.Seconds)*time.Second/10*9)
			return
		}
		failure = answer.ByStatus("Google", body.Error, now)
	}
	switch failure.Verdict {
	case provider.Lost:
		failure.Verdict = provider.Unavailable
	case provider.AccountFault, provider.CampaignFault, provider.TooLarge:
		failure.Verdict = provider.AccountFault
		failure.Reason += "; check DRUMBEAT_FCM_CREDENTIALS, and this machine's clock"
	}
	failure.Reason = "no access token for FCM: " + failure.Reason
	g.failure = failure
}

func (a *account) ask(ctx context.Context, now time.Time) (*provider.Answer, provider.Result) {
	token := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"iss": a.Email, "scope": scope, "aud": a.TokenURL, "iat": now.Unix(), "exp": now.Add(time.Hour).Unix(),
	})
	token.Header["kid"] = a.KeyID
	assertion, err := token.SignedString(a.key)
	if err != nil {
		return nil, provider.Result{Verdict: provider.AccountFault, Reason: err.Error()}
	}
	form := url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "assertion": {assertion}}
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, a.TokenURL, strings.NewReader(form.Encode())) // newAccount has parsed the URL
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return provider.Exchange(a.options.Transport, request)
}
