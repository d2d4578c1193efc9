package console

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/notice"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger/report"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const cookieName = "drumbeat_session"

// visit is one request. What it exports is for the templates.
type visit struct {
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// form is the body of a POST, and otherwise the query.
	form    url.Values
	session string
	// shownAt is where the page that answers can be loaded again, which for a POST may not be the request's own address.
	shownAt url.URL

	Key access.Key
	Now time.Time
}

// Get returns a field as text that PostgreSQL takes.
func (v *visit) Get(name string) string {
	return strings.TrimSpace(postgres.Storable(v.form.Get(name)))
}

// userID is the ID that a page has filled in. It is not trimmed, since " a" and "a" may be two users.
func (v *visit) userID() string { return postgres.Storable(v.form.Get("user")) }

// page is the last part of the path.
func (v *visit) page() string { return strings.TrimPrefix(v.r.URL.Path, notice.ConsolePath) }

// zone is the reader's, which times.js puts in a form's hidden field of that name. Without it, times are in UTC.
func (v *visit) zone() *time.Location {
	if zone, err := time.LoadLocation(v.Get("zone")); err == nil && zone != time.Local {
		return zone
	}
	return time.UTC
}

// CSRF is the token that the session's forms carry. It does not give the session away.
func (v *visit) CSRF() string {
	mac := hmac.New(sha256.New, []byte(v.session))
	mac.Write([]byte("csrf"))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (v *visit) actor() ledger.Actor { return ledger.Actor{KeyID: v.Key.ID, Name: v.Key.Name} }

func (v *visit) goTo(page string) error {
	redirect(v.w, page)
	return nil
}

// withVisit serves a page that needs no session.
func (c *Console) withVisit(do handler) limits.Endpoint {
	return func(w http.ResponseWriter, r *http.Request, body []byte) (err error) {
		if err := c.origins.Check(r); err != nil {
			return limits.Refusal{Status: http.StatusForbidden, Why: "this form was sent from another site, so nothing was done; behind a proxy, set DRUMBEAT_PUBLIC_URL"}
		}
		v := &visit{w: w, r: r, ctx: r.Context(), form: r.URL.Query(), shownAt: url.URL{RawQuery: r.URL.RawQuery}, Now: c.Clock.Now()}
		if r.Method == http.MethodPost {
			if v.form, err = url.ParseQuery(string(body)); err != nil {
				return limits.Refusal{Status: http.StatusBadRequest, Why: "the form cannot be read"}
			}
		} else if len(r.URL.RawQuery) > largestForm {
			return limits.Refusal{Status: http.StatusRequestURITooLong, Why: "the address is over the limit of 8 KiB"}
		}
		err = do(c, v)
		if refused, ok := errors.AsType[limits.Refusal](err); ok {
			return v.showRefusal(refused)
		}
		return err
	}
}

func (c *Console) signedIn(to route) limits.Endpoint {
	return c.withVisit(func(c *Console, v *visit) error {
		err := access.ErrNoSuchKey
		if cookie, missing := v.r.Cookie(cookieName); missing == nil {
			v.session = cookie.Value
			v.Key, err = c.Keys.Session(v.ctx, v.session)
		}
		switch posts := to.method == http.MethodPost; {
		case errors.Is(err, access.ErrNoSuchKey) || err == nil && !v.Key.Role.May(access.Browse):
			return v.goTo(v.signInPage())
		case err != nil:
			return err
		case !v.Key.Role.May(to.needs):
			return limits.Refusal{Status: http.StatusForbidden, Why: fmt.Sprintf(
				"a key of the role %s may not %s; for this, sign in with one of the role %s", v.Key.Role, to.needs, either(to.needs.Roles()))}
		case posts && !hmac.Equal([]byte(v.Get("csrf")), []byte(v.CSRF())):
			return limits.Refusal{Status: http.StatusForbidden, Why: "this form is from another sign-in, so nothing was done; load its page again"}
		}
		return to.do(c, v)
	})
}

// onRun gives a route the run that the request names.
func onRun(do func(*Console, *visit, ledger.Run) error) handler {
	return func(c *Console, v *visit) error {
		id, err := strconv.ParseInt(v.Get("id"), 10, 64)
		if err != nil {
			return limits.Refusal{Status: http.StatusNotFound, Why: "the address names no run; choose one under Runs"}
		}
		run, err := c.Report.Runs.Find(v.ctx, id)
		if errors.Is(err, ledger.ErrNotFound) {
			return limits.Refusal{Status: http.StatusNotFound, Why: fmt.Sprintf("there is no run %d; choose one under Runs", id)}
		} else if err != nil {
			return explain(err)
		}
		return do(c, v, run)
	}
}

// onCampaign gives a route the campaign that the request names.
func onCampaign(do func(*Console, *visit, report.Campaign) error) handler {
	return func(c *Console, v *visit) error {
		// Get would trim the name, which may begin or end with a space.
		campaign, err := c.Report.Campaigns.Find(v.ctx, postgres.Storable(v.form.Get("name")))
		if err != nil {
			return explain(err)
		}
		return do(c, v, campaign)
	}
}

// explain shows an error that is a rule of Drumbeat's, as the command would. A server's failure goes only to the log.
func explain(err error) error {
	switch {
	case postgres.Failed(err):
		return err
	case errors.Is(err, ledger.ErrNotFound):
		return limits.Refusal{Status: http.StatusNotFound, Why: err.Error()}
	}
	return limits.Refusal{Status: http.StatusConflict, Why: err.Error()}
}

// reasonOf is explain for a page that is shown all the same.
func (c *Console) reasonOf(v *visit, err error) string {
	if !postgres.Failed(err) {
		return err.Error()
	}
	c.Log.Warn("part of a page is missing", "route", v.r.Pattern, "error", err)
	return "a server failed or was too slow, and the gateway's log says more"
}
