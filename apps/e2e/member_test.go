package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// serveBehindProxy starts serve behind a proxy that puts a path in front, and returns the console's address there.
func (s *site) serveBehindProxy() string {
	s.T.Helper()
	proxy := httptest.NewUnstartedServer(nil)
	s.T.Cleanup(proxy.Close)
	public := "http://" + proxy.Listener.Addr().String() + "/tools/mail"
	_, gateway := s.with("PUBLIC_URL=" + public).serveListening()
	target, err := url.Parse(gateway)
	s.Check(err)
	proxy.Config.Handler = http.StripPrefix("/tools/mail", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }})
	proxy.Start()
	return public + "/console/"
}

// member is a browser that is signed in to a console.
type member struct {
	*browser
	site         *site
	console, key string
}

// signIn makes a key, and signs in with it in place of whoever was.
func (b *browser) signIn(s *site, console, name, role string) *member {
	b.t.Helper()
	m := &member{b, s, console, s.newKey(name, role)}
	m.open("sign-in")
	b.enter(s, m.key)
	m.shows(name + " · " + role)
	return m
}

func (m *member) open(page string) {
	m.t.Helper()
	m.load(chromedp.Navigate(m.console + page))
}

func hasText(text string) string {
	return fmt.Sprintf(`document.body.innerText.replace(/\s+/g, ' ').includes(%q)`, text)
}

// shows checks the page's text, in which any white space is one space.
func (m *member) shows(texts ...string) {
	m.t.Helper()
	for _, text := range texts {
		m.want(hasText(text))
	}
}

func (m *member) lacks(texts ...string) {
	m.t.Helper()
	for _, text := range texts {
		m.want("!" + hasText(text))
	}
}

// isRefused checks that the role may not open some pages.
func (m *member) isRefused(pages ...string) {
	m.t.Helper()
	for _, page := range pages {
		m.open(page)
		m.shows("Not allowed")
	}
}

// fill tabs to the field with this label, and types over what it holds.
func (m *member) fill(label, text string) {
	m.t.Helper()
	m.tabUntil(fmt.Sprintf(`document.activeElement.labels?.[0]?.innerText.trim().startsWith(%q)`, label))
	m.want(`document.activeElement.select?.() ?? true`)
	m.do(chromedp.KeyEvent(text))
}

// look checks that the page fits a phone. If pictures are wanted, it takes them at both widths, light and dark.
func (m *member) look(name string) {
	m.t.Helper()
	for _, width := range []int64{360, 1200} {
		m.do(chromedp.EmulateViewport(width, 700))
		m.want(fmt.Sprint(`document.documentElement.scrollWidth <= `, width))
		if os.Getenv("DRUMBEAT_TEST_SCREENSHOTS") != "" {
			for _, scheme := range []string{"dark", "light"} {
				m.do(colourScheme(scheme))
				m.snap(fmt.Sprintf("%s-%d-%s", name, width, scheme))
			}
		}
	}
}

func (b *browser) tabUntil(condition string) {
	b.t.Helper()
	for range 150 {
		if run(b, chromedp.Evaluate[bool]("Boolean("+condition+")")) {
			return
		}
		b.do(chromedp.KeyEvent(kb.Tab))
	}
	b.want(condition)
}

// tabTo presses Tab until the element with this text has the focus.
func (b *browser) tabTo(text string) {
	b.t.Helper()
	b.tabUntil(fmt.Sprintf(`document.activeElement.innerText == %q`, text))
}

// press follows a link, or submits a form, by the keyboard alone.
func (b *browser) press(text string) {
	b.t.Helper()
	b.tabTo(text)
	b.load(chromedp.KeyEvent(kb.Enter))
}

// enter types into the field that has the focus, and submits its form.
func (b *browser) enter(s *site, text string) {
	b.t.Helper()
	b.await(s, `document.activeElement.tagName == 'INPUT'`)
	b.do(chromedp.KeyEvent(text))
	b.load(chromedp.KeyEvent(kb.Enter))
}

func (b *browser) await(s *site, condition string) {
	b.t.Helper()
	s.await(condition, func() bool { return run(b, chromedp.Evaluate[bool]("Boolean("+condition+")")) })
}

func (s *site) newKey(name, role string) string {
	s.T.Helper()
	p := s.start("keys", "create", name, "--role", role)
	p.wantExit(0)
	return strings.TrimSpace(p.output())
}
