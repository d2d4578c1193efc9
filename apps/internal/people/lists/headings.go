package lists

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/sheet"
)

const maxNameLength = 64

// These match a heading in lower case, with nothing between its words.
var (
	addressHeading = lazyregexp.New(`^(?:(?:user|customer|contact|member|subscriber|recipient|primary|your|adresse|endereçode|indirizzo|direcciónde)?` +
		`(?:e?mails?|courriel|correo(?:electr[oó]nico)?|epost|eposta)(?:address(?:es)?|addr|adres{1,2}e?|id|1value)?` + //nolint:misspell // Dutch, Swedish and German
		`|(?:이메일|메일|전자메일|전자우편|e?mail)(?:주소)?|(?:e|電子)?メール(?:アドレス)?|(?:电子|電子)?(?:邮箱|邮件|郵箱|郵件|信箱)(?:地址)?` +
		`|(?:электронная|эл)?почта)$`)
	mobileHeading = lazyregexp.New(`^(?:user|customer|contact|member|subscriber|recipient|primary|your)?` +
		`(?:(?:mobile?|cell(?:ular)?|sms)(?:phone)?(?:numbers?|no|nummer)?|msisdn|handy(?:nummer)?|portable|celular|m[oó]vil` +
		`|(?:휴대폰|휴대전화|핸드폰)(?:번호)?|携帯(?:電話)?(?:番号)?|手[机機](?:号码?|號碼)?|мобильный)$`)
	phoneHeading = lazyregexp.New(`^(?:user|customer|contact|member|subscriber|recipient|primary|your|numérode|númerode)?` +
		`(?:(?:phones?|t[eé]l[eé]phone|tel|tel[eé]fon[eo]?|telefoon)(?:numbers?|no|nummer|1value)?` +
		`|전화(?:번호)?|연락처|수신번호|電話(?:番号|號碼)?|电话(?:号码)?|телефон)$|^contactnumber$`)
	tokenHeading = lazyregexp.New(`^(?:device|push)?tokens?$`)
	// A bare "id" is missing on purpose: it may number the rows, or another system's people.
	userIDHeading = lazyregexp.New(`^(?:userids?|(?:사용자|유저)(?:id|아이디)|ユーザー?id|用户id)$`)
)

func words(heading string) []string {
	return strings.FieldsFunc(strings.ToLower(norm.NFKC.String(heading)), func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark) && (r < '0' || r > '9')
	})
}

// squeezed is a heading or a word in lower case, with nothing between its parts.
func squeezed(cell string) string { return strings.Join(words(cell), "") }

func matches(pattern *lazyregexp.Regexp, cell string) bool {
	return len(cell) <= maxNameLength && !strings.Contains(cell, "@") && pattern.MatchString(squeezed(cell))
}

func isUserIDHeading(cell string) bool { return matches(userIDHeading, cell) }

// variableName turns a heading into a name that a template can say, and that is not among those taken.
func variableName(heading string, column int, taken []string) string {
	letters := []rune(strings.Join(words(heading), "_"))
	name := string(letters[:min(len(letters), maxNameLength)])
	if name == "" {
		name = fmt.Sprintf("column_%d", column+1)
	} else if !unicode.IsLetter(letters[0]) {
		name = "_" + name
	}
	free := name
	for n := 2; slices.Contains(taken, free) || free == "email" || free == "user_id"; n++ {
		free = fmt.Sprintf("%s_%d", name, n)
	}
	return free
}

// trim drops the spaces around a cell, with the invisible ones that come from pasting.
func trim(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("\u200B\u200E\u200F\u202A\u202C\u2060\uFEFF", r)
	})
}

// parseUserID drops what exports put around an ID to keep a spreadsheet from changing it.
func parseUserID(cell string) string {
	if inside, ok := strings.CutPrefix(cell, `="`); ok && strings.HasSuffix(inside, `"`) {
		return inside[:len(inside)-1]
	}
	return sheet.Unguarded(cell)
}
