package liquid

import (
	"encoding/base64"
	"errors"
	"net/url"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

var encodingFilters = map[string]filter{
	"raw_html": onTextAlone(asMarkup),
	// What these two have escaped is not escaped again.
	"escape": onTextAlone(func(text string) string { return asMarkup(escapes.Replace(Plain(text))) }),
	"escape_once": onTextAlone(func(text string) string {
		return asMarkup(escapedEntity.ReplaceAllString(escapes.Replace(Plain(text)), "&$1"))
	}),
	"newline_to_br": onTextAlone(strings.NewReplacer("\r\n", lineBreak, "\n", lineBreak).Replace),
	"strip_html": onTextAlone(func(text string) string {
		return entity.ReplaceAllStringFunc(htmlTag.ReplaceAllString(Plain(text), ""), asMarkup)
	}),
	"url_encode":             onTextAlone(func(text string) string { return url.QueryEscape(Plain(text)) }),
	"url_decode":             decoding(url.QueryUnescape),
	"base64_encode":          toBase64(base64.StdEncoding),
	"base64_url_safe_encode": toBase64(base64.URLEncoding),
	"base64_decode":          fromBase64(base64.RawStdEncoding),
	"base64_url_safe_decode": fromBase64(base64.RawURLEncoding),
}

const entityName = `((?:[a-zA-Z][a-zA-Z\d]*|#\d+|#[xX][[:xdigit:]]+);)`

var (
	lineBreak     = asMarkup("<br />\n")
	escapes       = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#39;")
	entity        = lazyregexp.New(`&` + entityName)
	escapedEntity = lazyregexp.New(`&amp;` + entityName)
	// What is left of a tag that this misses is escaped like any text.
	htmlTag = lazyregexp.New(`(?is)<script.*?(?:</script>|$)|<style.*?(?:</style>|$)|<!--.*?(?:-->|$)|<[^<>]*>`)
)

func decoding(decode func(string) (string, error)) filter {
	return takes(0, 0, func(_ *renderer, input any, _ []any) (any, error) {
		decoded, err := decode(Plain(TextOf(input)))
		if err != nil {
			return nil, errors.New("the text is not in that encoding") // the library's words would quote it
		}
		return asData(decoded), nil
	})
}

func toBase64(encoding *base64.Encoding) filter {
	return onTextAlone(func(text string) string { return encoding.EncodeToString([]byte(Plain(text))) })
}

func fromBase64(unpadded *base64.Encoding) filter {
	return decoding(func(text string) (string, error) {
		decoded, err := unpadded.DecodeString(strings.TrimRight(text, "="))
		return string(decoded), err
	})
}
