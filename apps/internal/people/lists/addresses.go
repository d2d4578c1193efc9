package lists

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/sheet"
)

// addressKind is how one channel's addresses are found in a file, and read.
type addressKind struct {
	channel string
	// headings are in order of preference.
	headings []*lazyregexp.Regexp
	// looksLike finds the column when no heading does.
	looksLike func(cell string) bool
	// attempt has characters of which even a mistyped address has one, and a heading none.
	attempt string
	// parse words its error for a refused row.
	parse func(cell, region string) (message.Address, error)
}

var (
	emails = addressKind{channel.Email, []*lazyregexp.Regexp{addressHeading}, isAddress, "@", readEmail}
	phones = addressKind{channel.SMS, []*lazyregexp.Regexp{mobileHeading, phoneHeading}, isPhone, "0123456789", readPhone}
	tokens = addressKind{channel.Push, []*lazyregexp.Regexp{tokenHeading}, func(string) bool { return false }, "", readToken}

	addressKinds = []addressKind{emails, phones, tokens}
)

func (k addressKind) isAddressHeading(cell string) bool {
	return slices.ContainsFunc(k.headings, func(heading *lazyregexp.Regexp) bool { return matches(heading, cell) })
}

func (k addressKind) isHeading(cell string) bool {
	return k.isAddressHeading(cell) || isUserIDHeading(cell)
}

func (k addressKind) hasAddress(row sheet.Row) bool {
	return slices.ContainsFunc(row.Cells, k.looksLike)
}

func (k addressKind) isHeader(row sheet.Row) bool {
	return slices.ContainsFunc(row.Cells, k.isHeading) && !k.hasAddress(row)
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

func isAddress(cell string) bool {
	_, err := parseAddress(cell)
	return err == nil
}

func readEmail(cell, _ string) (message.Address, error) {
	address, err := parseAddress(cell)
	if errors.Is(err, channel.ErrInvalidAddress) {
		err = fmt.Errorf("invalid address %.100q", cell)
	}
	return address, err
}

var (
	// Bare digits are missing on purpose: without a heading they may be IDs, and strangers would be texted.
	phoneShape = lazyregexp.New(`^(?:tel:)?(?:\(?[+＋](?:[\pZ\p{Pd}()./]*\p{Nd}){7,15}|[(0](?:[\pZ\p{Pd}()./]*\d){8,14}|(?:1[ .-])?\d{3}[ .-]\d{3}[ .-]\d{4})$`)
	exponent   = lazyregexp.New(`^\d[.,]\d+[eE]\+\d+$`)
)

// phoneVariable is where an SMS to a list's contact goes.
var phoneVariable = channel.Of(channel.SMS).AddressColumn

// phoneText drops what exports put around a number to keep a spreadsheet from calculating with it.
func phoneText(cell string) string {
	return strings.TrimPrefix(parseUserID(trim(strings.TrimRight(trim(cell), ";,"))), "'")
}

func isPhone(cell string) bool { return phoneShape.MatchString(phoneText(cell)) }

func readPhone(cell, region string) (message.Address, error) {
	text := phoneText(cell)
	number, err := channel.ParsePhone(text, region)
	switch {
	case err == nil:
		return number, nil
	case text == "":
		return "", errors.New("no phone number")
	case exponent.MatchString(text):
		return "", fmt.Errorf("a spreadsheet has rounded the number to %.100q; format the column as text, and fill it again", cell)
	case region == "" && !strings.ContainsAny(text, "+＋") && strings.ContainsAny(text, "0123456789"):
		return "", fmt.Errorf("the number %.100q has no + and country code; add them, or set DRUMBEAT_SMS_REGION", cell)
	}
	return "", fmt.Errorf("invalid phone number %.100q", cell)
}

func readToken(cell, _ string) (message.Address, error) {
	if cell == "" || isGarbled(cell) {
		return "", errors.New("no token")
	}
	return message.Address(cell), nil
}
