package console

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

var sessionRoutes = []route{
	post("sign-out", access.Browse, (*Console).signOut),
}

// With no slash, dot or colon before its query, a page cannot lead out of /console/.
var ownPage = lazyregexp.New(`^[a-z-]*(\?[\w%=&+.~@-]*)?$`)

// Back is the page from which a form was sent, or else the overview.
func (v *visit) Back() string {
	from, err := url.Parse(v.r.Referer())
	if err != nil || v.r.Method != http.MethodPost || !strings.Contains(from.Path, notice.ConsolePath) {
		return ""
	}
	_, page := path.Split(from.Path)
	query := from.Query()
	query.Del("done")
	query.Del("dropped")
	return ownPage.FindString(strings.TrimSuffix(page+"?"+query.Encode(), "?"))
}

// signInPage is where to go without a session. It leads back, and says so if a form was dropped.
func (v *visit) signInPage() string {
	next := strings.TrimSuffix(v.page()+"?"+v.r.URL.Query().Encode(), "?")
	switch {
	case v.page() == "sign-out" || next == "":
		return "sign-in"
	case v.r.Method != http.MethodPost:
		return "sign-in?next=" + url.QueryEscape(next)
	}
	page, query, _ := strings.Cut(v.Back(), "?")
	return "sign-in?dropped=1&next=" + url.QueryEscape(page+"?"+strings.TrimPrefix(query+"&dropped=1", "&"))
}

func (*Console) showSignIn(v *visit) error { return v.show(http.StatusOK, "sign-in", "") }

func (c *Console) signIn(v *visit) error {
	err := c.startSession(v)
	if refused, ok := errors.AsType[limits.Refusal](err); ok {
		return v.show(refused.Status, "sign-in", refused.Why)
	} else if err != nil {
		return err
	}
	return v.goTo(ownPage.FindString(v.Get("next")))
}

func (c *Console) startSession(v *visit) error {
	if strings.HasPrefix(v.r.Header.Get("Origin"), "http://") && !c.allowsHTTP(v.r) {
		return limits.Refusal{Status: http.StatusForbidden, Why: "this page came over plain http; use https, or set DRUMBEAT_PUBLIC_URL to this http address"}
	}
	id, secret, _ := strings.Cut(strings.Trim(v.Get("key"), `"'`+"`"), ":")
	if wait, err := c.Keys.TakeSignIn(v.ctx, clientOf(v.r), id); err != nil {
		return err
	} else if wait > 0 {
		return access.TooMany(v.w, wait, fmt.Sprintf("there have been too many attempts; try again in %s", span(max(wait, time.Second))))
	}
	key, err := c.Keys.Verify(v.ctx, id, secret)
	switch {
	case errors.Is(err, access.ErrNoSuchKey):
		return limits.Refusal{Status: http.StatusForbidden, Why: err.Error()}
	case err != nil:
		return err
	case !key.Role.May(access.Browse):
		return limits.Refusal{Status: http.StatusForbidden, Why: "this key is for sending; the console takes one of the role " + either(access.Browse.Roles())}
	}
	token, err := c.Keys.StartSession(v.ctx, key)
	if err == nil {
		c.Log.Info("signed in", "key", key.ID)
		c.setCookie(v, token, int(access.SessionLife.Seconds()))
	}
	return err
}

func (c *Console) signOut(v *visit) error {
	if err := c.Keys.EndSession(v.ctx, v.session); err != nil {
		return err
	}
	c.setCookie(v, "", -1)
	return v.goTo("sign-in")
}

// setCookie gives no path, so the browser takes the console's own, with whatever a proxy has put before it.
// Lax lets a link from Slack arrive signed in.
func (c *Console) setCookie(v *visit, token string, seconds int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName, Value: token, MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: !c.allowsHTTP(v.r),
	})
}

// allowsHTTP reports whether the console is meant to be used without TLS. It goes by the Origin, since a proxy hides the scheme.
func (c *Console) allowsHTTP(r *http.Request) bool {
	origin, err := url.Parse(r.Header.Get("Origin"))
	if err != nil || origin.Scheme != "http" {
		return false
	}
	return origin.String() == c.publicOrigin || origin.Hostname() == "localhost" || net.ParseIP(origin.Hostname()).IsLoopback()
}

// clientOf trusts no header, which a client could make up. One IPv6 customer has a whole /64.
func clientOf(r *http.Request) string {
	host, _, err := net.SplitHostPort(r.RemoteAddr)
	if err != nil {
		host = r.RemoteAddr // Lambda gives no port
	}
	if address, err := netip.ParseAddr(host); err == nil && address.Unmap().Is6() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return host
}
