package robots

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// departures are the checks whose expected outcome we reverse, by file and URL.
var departures = map[string]string{
	"non-ascii-paths http://foo.bar/foo/bar/ツ": "RFC 9309 section 2.2.2 has the URI's octets escaped before " +
		"comparison; the set leaves that to the caller, and expects no match without it",
	"non-ascii-paths http://foo.bar/foo/bar/baz": "the table in RFC 9309 section 2.2.2 matches %62%61%7A as baz",
	"index-page http://foo.com/allowed-slash/":   "only Google takes an allowed index.html to allow its folder",
}

// The cases are Google's, from the robotstxt-spec-test project.
func TestRulesAgreeWithGooglesSpecificationSet(t *testing.T) {
	files, _ := filepath.Glob("../../../../../shared/data/robotstxt/*.textproto")
	if len(files) == 0 {
		t.Skip("the robotstxt cases are not beside the checkout")
	}
	type count struct{ agreed, departed int }
	var standard, google count
	for _, file := range files {
		for _, c := range readChecks(t, file) {
			name := strings.TrimSuffix(filepath.Base(file), ".textproto") + " " + c.url
			reason, departs := departures[name]
			if got := allows(t, c.robots, c.agent, c.url); got != (c.allowed != departs) {
				t.Errorf("%s for %q under %q: allowed = %v. %s", name, c.agent, c.robots, got, reason)
			}
			tally := &standard
			if c.google {
				tally = &google
			}
			if departs {
				tally.departed++
			} else {
				tally.agreed++
			}
		}
	}
	if standard != (count{121, 3}) || google != (count{21, 1}) {
		t.Errorf("standard checks: %+v, Google's own: %+v; want 121 and 3, 21 and 1", standard, google)
	}
}

type check struct {
	robots, url, agent string
	allowed, google    bool
}

var (
	quoted     = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	protoField = regexp.MustCompile(`(\w+):\s*((?:` + quoted.String() + `\s*)+|[A-Z_]+)`)
)

// readChecks reads as much of the protocol buffer text format as the set uses.
func readChecks(t *testing.T, file string) (checks []check) {
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var robots string
	for _, field := range protoField.FindAllStringSubmatch(string(data), -1) {
		var text string
		for _, literal := range quoted.FindAllString(field[2], -1) {
			part, err := strconv.Unquote(literal)
			if err != nil && field[1] != "additional_explanation" {
				t.Fatalf("%s: %s: %v", file, literal, err)
			}
			text += part
		}
		switch last := len(checks) - 1; field[1] {
		case "robotstxt":
			robots = text
		case "testurl":
			checks = append(checks, check{robots: robots, url: text})
		case "useragent":
			checks[last].agent = text
		case "expected_outcome":
			checks[last].allowed = field[2] == "ALLOWED"
		case "test_type":
			checks[last].google = field[2] == "GOOGLE_SPECIFIC"
		}
	}
	return checks
}
