package smtp

import (
	"cmp"
	"context"
	"errors"
	"net/textproto"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/oauth"
)

var errNoXOAuth2 = errors.New("the server does not offer AUTH XOAUTH2; put a password in the URL")

// client is what gets access tokens for XOAUTH2.
type client struct{ tokenURL, id, secret, refreshToken, scope string }

func readClient(lookup config.Lookup) client {
	return client{
		tokenURL: lookup(config.Setting{Name: "SMTP_OAUTH_URL", Form: config.HTTPURL,
			Doc: "Where to get access tokens for XOAUTH2, which is used when `DRUMBEAT_SMTP_URL` has a user and no password"}),
		id:     lookup(config.Setting{Name: "SMTP_OAUTH_CLIENT_ID", Form: config.Key, Doc: "The ID of your application there"}),
		secret: lookup(config.Setting{Name: "SMTP_OAUTH_CLIENT_SECRET", Secret: true, Form: config.Key, Doc: "Its secret"}),
		refreshToken: lookup(config.Setting{Name: "SMTP_OAUTH_REFRESH_TOKEN", Secret: true, Form: config.Key,
			Doc: "The user's refresh token, as Gmail needs. Without it the application signs in as itself"}),
		scope: lookup(config.Setting{Name: "SMTP_OAUTH_SCOPE", Doc: "The scopes to ask for, such as `https://outlook.office365.com/.default`"}),
	}
}

func (c client) tokens(host provider.Host) (*oauth.Source, error) {
	switch {
	case c.tokenURL == "":
		return nil, config.Invalid("SMTP_URL", errors.New("it has a user and no password; add the password, or set DRUMBEAT_SMTP_OAUTH_URL for XOAUTH2"))
	case c.id == "":
		return nil, config.Missing("SMTP_OAUTH_CLIENT_ID", "the ID of the application that gets tokens for XOAUTH2")
	case c.secret == "" && c.refreshToken == "":
		return nil, config.Missing("SMTP_OAUTH_CLIENT_SECRET", "the application's secret, or set DRUMBEAT_SMTP_OAUTH_REFRESH_TOKEN, or both")
	}
	return &oauth.Source{Host: host, Service: "SMTP", Issuer: "the token URL", Check: "the settings that start with DRUMBEAT_SMTP_OAUTH_", Fetch: c.fetch}, nil
}

func (c *client) fetch(ctx context.Context) (*oauth2.Token, error) {
	request := clientcredentials.Config{TokenURL: c.tokenURL, ClientID: c.id, ClientSecret: c.secret, Scopes: strings.Fields(c.scope), AuthStyle: oauth2.AuthStyleInParams}
	if c.refreshToken == "" {
		return request.Token(ctx)
	}
	// The library's own refresh cannot name a scope, and Microsoft grants a token for one service at a time.
	request.EndpointParams = url.Values{"grant_type": {"refresh_token"}, "refresh_token": {c.refreshToken}}
	token, err := request.Token(ctx)
	if err == nil {
		c.refreshToken = cmp.Or(token.RefreshToken, c.refreshToken) // RFC 6749 section 6
	}
	return token, err
}

// open connects and signs in. Without a connection, its result says why.
func (p *Provider) open(ctx context.Context) (c *connection, failure provider.Result) {
	if p.tokens == nil {
		c, err := p.connect(ctx, p.password)
		return c, p.judge(ctx, err, atStart, "")
	}
	// A token can be revoked before its time, so a second is worth trying.
	for range 2 {
		grant := p.tokens.Grant(ctx)
		if grant.Token == "" {
			return nil, grant.Failure
		}
		c, err := p.connect(ctx, grant.Token)
		if reply, refused := errors.AsType[*textproto.Error](err); !refused || reply.Code != 535 {
			return c, p.judge(ctx, err, atStart, "")
		}
		p.tokens.Drop(grant)
		failure = p.judge(ctx, err, atStart, "")
	}
	return nil, failure
}

// signInWithToken follows Google's description of XOAUTH2, which Microsoft shares.
func (c *connection) signInWithToken(user, token string) error {
	if !c.offersAuth("XOAUTH2") {
		return errNoXOAuth2
	}
	err := c.command(235, "AUTH XOAUTH2 "+encode("user="+user+"\x01auth=Bearer "+token+"\x01\x01"))
	if reply, ok := errors.AsType[*textproto.Error](err); ok && reply.Code == 334 { // the refusal follows an empty line
		return c.command(235, "")
	}
	return err
}
