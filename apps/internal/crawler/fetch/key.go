package fetch

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// Key tells one page of a crawl from another: it is u without its fragment,
// and with its parameters in order of name.
func Key(u *url.URL) string {
	return Origin(u) + cmp.Or(u.EscapedPath(), "/") + sortedQuery(parameters(u))
}

// Identity is looser than Key, so that no page is in a digest twice. It ignores
// what Clean removes, the scheme, www., a trailing slash and an index file. It
// keeps the fragment, as the entries of a changelog's feed differ in no more.
func Identity(u *url.URL) string {
	clean := Clean(u)
	path := clean.EscapedPath()
	for _, index := range []string{"/index.html", "/index.htm", "/index.php"} {
		path = strings.TrimSuffix(path, index)
	}
	identity := Host(clean) + strings.TrimSuffix(path, "/") + sortedQuery(parameters(clean))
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

var (
	trackingPrefixes = []string{"utm_", "mtm_", "hsa_", "aspsessionid"}
	trackingNames    = strings.Fields(`fbclid gclid gclsrc dclid gbraid wbraid gad_source gad_campaignid srsltid _ga _gl
		msclkid yclid twclid ttclid igshid li_fat_id mc_cid mc_eid mkt_tok _hsenc _hsmi __hssc __hstc __hsfp
		hsctatracking vero_id vero_conv oly_anon_id oly_enc_id pk_campaign pk_kwd pk_source pk_medium pk_content
		jsessionid phpsessid cfid cftoken oscsid zenid`)
	// These also number stories and a conference's talks, so they go only with a value like a token.
	doubtfulNames = strings.Fields(`sid sessid sessionid session_id`)
	sessionToken  = lazyregexp.New(`^[0-9A-Za-z]{24,}$`)
	// Java's path parameter, and the segment of ASP.NET without cookies.
	sessionInPath = lazyregexp.New(`(?i);(jsessionid|phpsessid)=[^/;]*|/\(S\([0-9a-z]{24}\)\)`)
)

// Clean returns a copy of u without what differs between visits to one page:
// the fragment, tracking parameters, session IDs and an empty query.
func Clean(u *url.URL) *url.URL {
	clean := *u
	clean.Fragment, clean.RawFragment, clean.ForceQuery = "", "", false
	clean.RawQuery = strings.Join(slices.DeleteFunc(parameters(u), isTracking), "&")
	if path := u.EscapedPath(); strings.ContainsAny(path, ";(") {
		return resolvePath(&clean, "/"+strings.TrimPrefix(sessionInPath.ReplaceAllString(path, ""), "/"))
	}
	return &clean
}

func isTracking(parameter string) bool {
	name, value, _ := strings.Cut(parameter, "=")
	// A link that was escaped twice for HTML has amp; before each name.
	name = strings.TrimPrefix(strings.ToLower(name), "amp;")
	return slices.Contains(trackingNames, name) || slices.Contains(doubtfulNames, name) && sessionToken.MatchString(value) ||
		slices.ContainsFunc(trackingPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// parameters returns the name=value pairs of u's query, as written.
func parameters(u *url.URL) []string {
	return strings.FieldsFunc(u.RawQuery, func(r rune) bool { return r == '&' })
}

// isToken reports whether a parameter's value may be made anew for each request, as a nonce or a time is.
func isToken(value string) bool { return len(value) >= 8 && strings.ContainsAny(value, "0123456789") }

// WithoutTokens returns a link, resolved or not, with any parameter's value that may be a token left out.
func WithoutTokens(link string) string {
	path, query, found := strings.Cut(link, "?")
	if !found {
		return link
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		if name, value, _ := strings.Cut(pair, "="); isToken(value) {
			pairs[i] = name
		}
	}
	return path + "?" + strings.Join(pairs, "&")
}
