package campaign

import (
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // Lambda's runtime has no time zones

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
)

// There are about 600 zones, so a column with more values than this is full of something else.
const zonesKept = 4096

var (
	offsetForm = regexp.MustCompile(`^(?i:UTC|GMT)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?$`)
	wordStart  = regexp.MustCompile(`(^|[/_-])[a-z]`)

	zones cache.Cache[string, *time.Location]
)

// FindZone reads an IANA name, or an offset east of UTC such as +09:00 or UTC+9. It returns nil for anything else.
func FindZone(name string) *time.Location {
	if len(name) > 64 {
		return nil
	}
	// A copy, since the name may be a slice of a whole batch's rows.
	zone, _ := zones.Keep(strings.Clone(name), zonesKept, func() (*time.Location, error) { return loadZone(strings.TrimSpace(name)), nil })
	return zone
}

func loadZone(name string) *time.Location {
	if match := offsetForm.FindStringSubmatch(name); match != nil {
		east := 60 * minutes(match[2], match[3])
		if match[1] == "-" {
			east = -east
		}
		return time.FixedZone(name, east)
	}
	// To Go, the first is UTC and the second this machine's zone.
	if name == "" || strings.EqualFold(name, "Local") {
		return nil
	}
	capitalised := wordStart.ReplaceAllStringFunc(strings.ToLower(strings.ReplaceAll(name, " ", "_")), strings.ToUpper)
	for _, spelling := range []string{name, capitalised, strings.ToUpper(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone
		}
	}
	return nil
}
