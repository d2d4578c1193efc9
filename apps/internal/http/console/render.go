package console

import (
	"embed"
	"html/template"
	"net/http"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/render"
)

var (
	//go:embed pages/*.html pages/metrics.txt
	sources embed.FS
	//go:embed pages/console.css
	style string
	//go:embed pages/live.js
	script string

	policy = "default-src 'none'; style-src " + render.Hash(style) + "; script-src " + render.Hash(script) +
		"; img-src data:; connect-src 'self'; frame-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

	templates = parsePages("sign-in", "problem", "overview", "run", "cancel", "redrive", "campaign", "person")
)

func parsePages(names ...string) map[string]*template.Template {
	all := map[string]*template.Template{}
	for _, name := range names {
		all[name] = template.Must(template.New("layout.html").Funcs(functions).ParseFS(sources, "pages/layout.html", "pages/parts.html", "pages/"+name+".html"))
	}
	return all
}

// show renders a page. Its template has the visit's fields and methods, and data as .Page.
func (v *visit) show(status int, name string, data any) error {
	return render.Page(v.w, status, headers(htmlType, policy), templates[name], struct {
		*visit
		Name string
		Page any
	}{v, name, data})
}

const htmlType = "text/html; charset=utf-8"

func headers(contentType, policy string) map[string]string {
	// With no-referrer, a browser would also hide the Origin of the console's own forms.
	return map[string]string{"Content-Type": contentType, "Content-Security-Policy": policy, "Referrer-Policy": "same-origin", "X-DNS-Prefetch-Control": "off"}
}

func (v *visit) showRefusal(refused limits.Refusal) error {
	refused.Why = strings.ToValidUTF8(refused.Why, "?")
	return v.show(refused.Status, "problem", refused)
}

// refuse is for a request that failed, or never became a visit.
func refuse(w http.ResponseWriter, r *http.Request, refused limits.Refusal) {
	v := &visit{w: w, r: r}
	if err := v.showRefusal(refused); err != nil {
		limits.Plain(w, r, refused)
	}
}
