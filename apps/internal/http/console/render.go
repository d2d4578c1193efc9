package console

import (
	"embed"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/render"
)

var (
	//go:embed pages
	sources embed.FS

	// A page takes any of these with <style>{{style "NAME"}}</style> or <script>{{script "NAME"}}</script>.
	styles, scripts = readAll(".css"), readAll(".js")

	policy = "default-src 'none'; style-src " + hashes(styles) + "; script-src " + hashes(scripts) +
		"; img-src data:; connect-src 'self'; frame-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

	// They take 9 MB, which a process that serves no page is spared.
	templates = sync.OnceValue(parsePages)
)

// readAll returns the files of one kind by their names, without the ending.
func readAll(ending string) map[string]string {
	all := map[string]string{}
	files, _ := fs.Glob(sources, "pages/*"+ending) // embedded files are always readable
	for _, file := range files {
		text, _ := sources.ReadFile(file)
		all[strings.TrimSuffix(path.Base(file), ending)] = string(text)
	}
	return all
}

func hashes(files map[string]string) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		all = append(all, render.Hash(files[name]))
	}
	return strings.Join(all, " ")
}

// parsePages makes a page of each HTML file but the layout and the parts*.html, which every page has.
func parsePages() map[string]*template.Template {
	frame := template.Must(template.New("layout.html").Funcs(functions).ParseFS(sources, "pages/layout.html", "pages/parts*.html"))
	all := map[string]*template.Template{}
	for name := range readAll(".html") {
		if name != "layout" && !strings.HasPrefix(name, "parts") {
			all[name] = template.Must(template.Must(frame.Clone()).ParseFS(sources, "pages/"+name+".html"))
		}
	}
	return all
}

// show renders a page. Its template has the visit's fields and methods, and data as .Page.
func (v *visit) show(status int, name string, data any) error {
	return render.Page(v.w, status, headers(htmlType, policy), templates()[name], struct {
		*visit
		Page any
	}{v, data})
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
