package fetch

import (
	"net/url"
	"path"
	"slices"
	"strings"
)

// The least repetition that is taken for a trap.
const (
	trapRounds         = 3  // of several segments in a row, or of one parameter
	trapSameInARow     = 4  // of one segment: /a/a/a/aaa1 is how some sites shard
	trapNumbersInARow  = 7  // one more than in /11/11/11/11/11/11, a date and time
	trapSameAnywhere   = 6  // a repository's path may well hold its name five times
	trapSegments       = 50 // of any kind
	escapedAgainInHTML = "amp;amp;amp;"
	escapedAgainInURL  = "%25252525"
)

// Repeats reports whether u has the repetition that comes of a page which
// answers at any path and links to itself relatively, or which adds to its own
// query at each step.
func Repeats(u *url.URL) bool {
	segments := strings.FieldsFunc(u.EscapedPath(), func(r rune) bool { return r == '/' })
	words := slices.DeleteFunc(slices.Clone(segments), isNumber)
	pairs := strings.FieldsFunc(u.RawQuery, func(r rune) bool { return r == '&' || r == '?' })
	return len(segments) >= trapSegments || goesInCircles(segments) || mostOfOne(words) >= trapSameAnywhere || mostOfOne(pairs) >= trapRounds ||
		strings.Contains(u.RawQuery, escapedAgainInHTML) || strings.Contains(u.RequestURI(), escapedAgainInURL)
}

// goesInCircles looks for a block of segments that follows itself.
func goesInCircles(segments []string) bool {
	for period := 1; period*trapRounds <= len(segments); period++ {
		start := 0
		for i := period; i < len(segments); i++ {
			if segments[i] != segments[i-period] {
				start = i - period + 1
				continue
			}
			run := segments[start : i+1]
			if len(run) >= max(period*trapRounds, trapSameInARow) &&
				(len(run) >= trapNumbersInARow || slices.ContainsFunc(run, func(s string) bool { return !isNumber(s) })) {
				return true
			}
		}
	}
	return false
}

func mostOfOne(items []string) int {
	counts, most := map[string]int{}, 0
	for _, item := range items {
		counts[item]++
		most = max(most, counts[item])
	}
	return most
}

func isNumber(text string) bool {
	return text != "" && strings.Trim(text, "0123456789") == ""
}

// Endings that are as often a domain or a name in a page's path (.com, .sh, .ai) are left out.
var fileExtensions = strings.Fields(`
	apng avif bmp eps gif heic ico jpeg jpg png psd svg svgz tif tiff webp
	3gp avi flv m3u8 m4v mkv mov mp4 mpeg mpg ogv swf webm wmv
	aac aiff flac m4a mid midi mp3 oga ogg opus wav wma
	7z bz2 gz rar tar tgz xz zip zst
	eot otf ttf woff woff2
	css js mjs wasm
	doc docx epub mobi odp ods odt pdf pps ppsx ppt pptx rtf xls xlsm xlsx
	apk bin deb dll dmg exe img ipa iso jar msi pkg rpm whl`)

// IsFile reports whether u's extension says that it is no page, feed or
// sitemap, but an image, a recording, an archive, a document or the like.
func IsFile(u *url.URL) bool {
	name := strings.ToLower(u.Path[strings.LastIndexByte(u.Path, '/')+1:])
	name, _, _ = strings.Cut(name, ";")
	if strings.HasSuffix(name, ".xml.gz") {
		return false
	}
	return slices.Contains(fileExtensions, strings.TrimPrefix(path.Ext(name), "."))
}
