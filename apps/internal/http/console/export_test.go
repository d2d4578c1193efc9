package console

import (
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
)

// Route is one behind the sign-in.
type Route struct {
	Method, Page string
	Needs        access.Permission
	LargestBody  int64
}

// Routes lets a test cover a new one without being told of it.
func Routes() (all []Route) {
	for _, r := range routes {
		all = append(all, Route{r.method, r.path(), r.needs, max(r.largestBody, largestForm)})
	}
	return all
}

// Meaning is what the pages say of a reason.
func Meaning(reason string) string { return meanings[reason] }
