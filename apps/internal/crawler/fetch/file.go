package fetch

import (
	"net/url"
	"path"
	"strings"
)

// Endings that are as often a domain or a name in a page's path (.com, .sh, .ai) are left out.
var fileExtensions = wordSet(`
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
	return fileExtensions[strings.TrimPrefix(path.Ext(name), ".")]
}
