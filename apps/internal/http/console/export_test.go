package console

import (
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
)

// Route is one behind the sign-in.
type Route struct {
	Method, Page string
	ForOperators bool
}

// Routes lets a test cover a new one without being told of it.
func Routes() (all []Route) {
	for _, r := range routes {
		all = append(all, Route{r.method, strings.TrimSuffix(r.page, "{$}"), r.least == access.Operator})
	}
	return all
}
