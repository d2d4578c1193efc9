package console

import (
	"net/http"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
)

// routes has every area's, in the order of the menu.
var routes = slices.Concat(
	overviewRoutes,
	laneRoutes,
	campaignRoutes,
	resultRoutes,
	previewRoutes,
	draftRoutes,
	runRoutes,
	steerRoutes,
	personRoutes,
	sessionRoutes,
)

// route is a page or an action behind the sign-in.
type route struct {
	method, page string
	needs        access.Permission
	do           handler
	// label is empty unless the page is in the menu.
	label string
	// largestBody is 0 for the usual limit.
	largestBody int64
}

type handler func(*Console, *visit) error

func get(page string, needs access.Permission, do handler) route {
	return route{method: http.MethodGet, page: page, needs: needs, do: do}
}

func post(page string, needs access.Permission, do handler) route {
	return route{method: http.MethodPost, page: page, needs: needs, do: do}
}

// inMenu lists a page in the menu of each role that may see it. The routes that follow it count as its own.
func (r route) inMenu(label string) route {
	r.label = label
	return r
}

// allowing takes a form of up to so many bytes.
func (r route) allowing(bytes int64) route {
	r.largestBody = bytes
	return r
}

func (r route) path() string { return strings.TrimSuffix(r.page, "{$}") }

type menuEntry struct {
	Label, Page string
	Current     bool
}

// Menu has the pages that the visitor may see.
func (v *visit) Menu() (entries []menuEntry) {
	var listed bool
	for _, r := range routes {
		if r.label != "" {
			if listed = v.Key.Role.May(r.needs); listed {
				entries = append(entries, menuEntry{Label: r.label, Page: "./" + r.path()})
			}
		}
		if listed && r.path() == v.page() {
			entries[len(entries)-1].Current = true
		}
	}
	return entries
}

// abilities decide which links and buttons a page shows. The routes decide what is allowed.
type abilities struct{ LookUp, ChangePeople, Draft, Publish, Steer bool }

// May is for templates, as in {{if $.May.Steer}}.
func (v *visit) May() abilities {
	may := v.Key.Role.May
	return abilities{may(access.LookUp), may(access.ChangePeople), may(access.Draft), may(access.Publish), may(access.Steer)}
}
