package sandbox_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

func TestInboxIsPagedAndSearchable(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	r.send(url.Values{"to": addresses(0, 60)})
	for path, want := range map[string]int{"/": 50, "/?page=2": 10, "/?page=3": 0, "/?to=USER7@example.com": 1, "/?to=x": 0} {
		equal(t, "messages on "+path, strings.Count(r.get(path).body, `href="/messages/`), want)
	}
	contains(t, r.get("/").body, `<a href="/messages/59">user59@example.com</a>`)
	contains(t, r.get("/").body, `page=2">Older`)
	equal(t, "last page leads on", strings.Contains(r.get("/?page=2").body, "Older"), false)
	contains(t, r.get("/messages/7").body, "sees all 60 addresses")
	for _, path := range []string{"/messages/60", "/messages/-1", "/messages/x/html"} {
		equal(t, path, r.get(path).status, 404)
	}
}

func TestMarkupShowsOnlyInsideTheLockedFrame(t *testing.T) {
	t.Parallel()
	const markup = "<script>alert(1)</script>"
	r := newRig(t, sandbox.Options{})
	r.send(url.Values{
		"from": {`"` + markup + `" <news@example.com>`}, "subject": {markup}, "text": {markup}, "html": {markup}, "h:Note": {markup},
	})
	r.post("/slack", `{"text":"In Slack: `+markup+`"}`)

	for _, path := range []string{"/", "/?to=" + url.QueryEscape(markup), "/messages/0"} {
		page := r.get(path).body
		contains(t, page, "&lt;script&gt;")
		equal(t, "raw markup on "+path, strings.Contains(page, "<script"), false)
	}
	contains(t, r.get("/").body, "In Slack: &lt;script")
	contains(t, r.get("/messages/0").body, `<iframe sandbox="allow-popups allow-popups-to-escape-sandbox" src="/messages/0/html"`)
	frame := r.get("/messages/0/html")
	equal(t, "frame", frame.body, markup)
	contains(t, frame.header.Get("Content-Security-Policy"), "sandbox allow-popups allow-popups-to-escape-sandbox; default-src 'none'")
}
