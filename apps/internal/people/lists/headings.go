package lists

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/sheet"
)

const maxNameLength = 64

// These match a heading in lower case, with nothing between its words.
var (
	addressHeading = regexp.MustCompile(`^(?:(?:user|customer|contact|member|subscriber|recipient|primary|your|adresse|endereçode|indirizzo|direcciónde)?` +
		`(?:e?mails?|courriel|correo(?:electr[oó]nico)?|epost|eposta)(?:address(?:es)?|addr|adres{1,2}e?|id|1value)?` + //nolint:misspell // Dutch, Swedish and German
		`|(?:이메일|메일|전자메일|전자우편|e?mail)(?:주소)?|(?:e|電子)?メール(?:アドレス)?|(?:电子|電子)?(?:邮箱|邮件|郵箱|郵件|信箱)(?:地址)?` +
		`|(?:электронная|эл)?почта)$`)
	// A bare "id" is missing on purpose: it may number the rows, or another system's people.
	userIDHeading = regexp.MustCompile(`^(?:userids?|(?:사용자|유저)(?:id|아이디)|ユーザー?id|用户id)$`)
)

func words(heading string) []string {
	return strings.FieldsFunc(strings.ToLower(norm.NFKC.String(heading)), func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark) && (r < '0' || r > '9')
	})
}

func matches(pattern *regexp.Regexp, cell string) bool {
	return len(cell) <= maxNameLength && !strings.Contains(cell, "@") && pattern.MatchString(strings.Join(words(cell), ""))
}

func isAddressHeading(cell string) bool { return matches(addressHeading, cell) }
func isUserIDHeading(cell string) bool  { return matches(userIDHeading, cell) }
func isHeading(cell string) bool        { return isAddressHeading(cell) || isUserIDHeading(cell) }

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

// parseAddress also takes an address as it is copied from a link or from a mail program.
func parseAddress(cell string) (message.Address, error) {
	cell = trim(strings.TrimRight(trim(cell), ";,"))
	if len(cell) > 2 && cell[0] == '\'' && cell[len(cell)-1] == '\'' {
		cell = cell[1 : len(cell)-1]
	}
	if name, rest, found := strings.Cut(cell, "<"); found && strings.HasSuffix(rest, ">") && !strings.Contains(name, "@") {
		cell = rest[:len(rest)-1]
	}
	if scheme, rest, found := strings.Cut(cell, ":"); found && strings.EqualFold(scheme, "mailto") {
		cell = rest
	}
	return channel.ParseEmail(cell)
}

// parseUserID drops what exports put around an ID to keep a spreadsheet from changing it.
func parseUserID(cell string) string {
	if inside, ok := strings.CutPrefix(cell, `="`); ok && strings.HasSuffix(inside, `"`) {
		return inside[:len(inside)-1]
	}
	return sheet.Unguarded(cell)
}

func isAddress(cell string) bool {
	_, err := parseAddress(cell)
	return err == nil
}
