package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
)

var (
	//go:embed pages/*.html
	sources embed.FS
	//go:embed pages/console.css
	style string
	//go:embed pages/live.js
	script string

	policy = "default-src 'none'; style-src " + hashOf(style) + "; script-src " + hashOf(script) +
		"; img-src data:; connect-src 'self'; frame-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

	pages = parsePages("sign-in", "problem", "overview", "run", "cancel", "redrive", "campaign", "person")
)

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func parsePages(names ...string) map[string]*template.Template {
	all := map[string]*template.Template{}
	for _, name := range names {
		all[name] = template.Must(template.New("layout.html").Funcs(functions).Funcs(template.FuncMap{
			"style": func() template.CSS { return template.CSS(style) }, "script": func() template.JS { return template.JS(script) },
		}).ParseFS(sources, "pages/layout.html", "pages/parts.html", "pages/"+name+".html"))
	}
	return all
}

// show renders a page. Its template has the visit's fields and methods, and data as .Page.
func (v *visit) show(status int, name string, data any) error {
	var out bytes.Buffer
	err := pages[name].Execute(&out, struct {
		*visit
		Name string
		Page any
	}{v, name, data})
	if err == nil {
		send(v.w, status, "text/html; charset=utf-8", policy, out.Bytes())
	}
	return err
}

func send(w http.ResponseWriter, status int, contentType, policy string, body []byte) {
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Security-Policy", policy)
	// With no-referrer, a browser would also hide the Origin of the console's own forms.
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-DNS-Prefetch-Control", "off")
	header.Set("X-Robots-Tag", "noindex")
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client has left
}

func (v *visit) showRefusal(refused limits.Refusal) error {
	refused.Why = strings.ToValidUTF8(refused.Why, "?")
	return v.show(refused.Status, "problem", refused)
}

func refuse(w http.ResponseWriter, r *http.Request, refused limits.Refusal) {
	if (&visit{w: w, r: r}).showRefusal(refused) != nil {
		limits.Plain(w, r, refused)
	}
}
