package fetch

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// Key tells one page of a crawl from another: it is u without its fragment,
// and with its parameters in order of name.
func Key(u *url.URL) string {
	return Origin(u) + cmp.Or(u.EscapedPath(), "/") + sortedQuery(parameters(u))
}

// Identity is looser than Key, so that no page is in a digest twice. It ignores
// what Tidy removes, the scheme, www., a trailing slash and an index file. It
// keeps the fragment, as the entries of a changelog's feed differ in no more.
func Identity(u *url.URL) string {
	tidy := Tidy(u)
	path := tidy.EscapedPath()
	for _, index := range []string{"/index.html", "/index.htm", "/index.php"} {
		path = strings.TrimSuffix(path, index)
	}
	identity := Host(tidy) + strings.TrimSuffix(path, "/") + sortedQuery(parameters(tidy))
	if u.Fragment != "" {
		identity += "#" + u.EscapedFragment()
	}
	return identity
}

// sortedQuery keeps the order of values under one name, which may matter to the site.
func sortedQuery(pairs []string) string {
	if len(pairs) == 0 {
		return ""
	}
	slices.SortStableFunc(pairs, func(a, b string) int {
		nameA, _, _ := strings.Cut(a, "=")
		nameB, _, _ := strings.Cut(b, "=")
		return strings.Compare(nameA, nameB)
	})
	return "?" + strings.Join(pairs, "&")
}
