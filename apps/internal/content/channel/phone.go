package channel

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/nyaruka/phonenumbers"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// IsRegion reports whether phone numbers have a country with this code, such as KR.
func IsRegion(code string) bool { return phonenumbers.GetCountryCodeForRegion(code) != 0 }

var (
	// The library would read letters as a keypad's digits, and take the first of two numbers.
	isPhoneText = lazyregexp.New(`^[( ]*[+＋]?[\p{Nd}\p{Pd}−()./ ]+$`).MatchString
	// A spreadsheet's 1701234567.0 and two numbers as 0170 1234567/8 would each gain digits.
	hasMoreDigits = lazyregexp.New(`^\+?\d+\.00?$|^(\D*\d){9,}\D*/`).MatchString
)

// ParsePhone returns one number in E.164. One without a + is read as it would be in region, and is invalid if that is empty,
// or if it may as well be another number.
func ParsePhone(text, region string) (Address, error) {
	// Phones put invisible marks around a number that is copied.
	text = strings.TrimPrefix(strings.TrimSpace(strings.Map(withoutMarks, text)), "tel:")
	if text == "" {
		return "", ErrNoAddress
	}
	if len(text) > 100 || !isPhoneText(text) || hasMoreDigits(text) {
		return "", ErrInvalidAddress
	}
	var number *phonenumbers.PhoneNumber
	switch digits := phonenumbers.NormalizeDigitsOnly(text); {
	case strings.ContainsAny(text, "+＋"):
		number = withPlus(digits)
	case IsRegion(region):
		number = withoutPlus(digits, region)
	}
	if number == nil {
		return "", ErrInvalidAddress
	}
	return Address(e164(number)), nil
}

func withoutMarks(r rune) rune {
	switch {
	case unicode.Is(unicode.Cf, r):
		return -1
	case unicode.IsSpace(r):
		return ' '
	}
	return r
}

func e164(number *phonenumbers.PhoneNumber) string {
	return phonenumbers.Format(number, phonenumbers.E164)
}

// possible reads digits that start with a country's code, or returns nil. It goes by length alone, since new
// ranges are given out faster than tables learn of them.
func possible(digits string) *phonenumbers.PhoneNumber {
	const longest = len("+") + 15
	number, err := phonenumbers.Parse("+"+digits, "")
	if err != nil || phonenumbers.IsPossibleNumberWithReason(number) != phonenumbers.IS_POSSIBLE || len(e164(number)) > longest {
		return nil
	}
	return number
}

// international is possible, for digits as people write them. Until 2019 Mexico's mobiles had a 1 after the 52.
func international(digits string) *phonenumbers.PhoneNumber {
	if rest, old := strings.CutPrefix(digits, "521"); old && len(rest) == 10 {
		digits = "52" + rest
	}
	return possible(digits)
}

// withPlus refuses a mobile's number to which a form has added the country's code a second time.
func withPlus(digits string) *phonenumbers.PhoneNumber {
	number := international(digits)
	if number == nil {
		return nil
	}
	rest := strings.TrimLeft(phonenumbers.GetNationalSignificantNumber(number), "0")
	if strings.HasPrefix(rest, fmt.Sprint(number.GetCountryCode())) && !isMobile(number) && likelihoodOf(possible(rest)) == mobile {
		return nil
	}
	return number
}

// withoutPlus weighs each way to read the digits, and returns nil unless one stands out.
func withoutPlus(digits, region string) *phonenumbers.PhoneNumber {
	code := fmt.Sprint(phonenumbers.GetCountryCodeForRegion(region))
	national := possible(code + digits)
	ofNational, usual := likelihoodOf(national), national != nil && isUsualForm(digits, national, region)
	if usual && ofNational == mobile {
		return national
	}
	whole, abroad := international(digits), dialledAbroad(digits, region)
	ofWhole := likelihoodOf(whole)
	if len(abroad) == 1 && ofWhole == unlikely {
		return abroad[0]
	} else if len(abroad) > 0 || strings.HasPrefix(digits, "00") {
		return nil
	}
	if !usual && ofNational == otherKind { // where landlines have any length, most digits make one
		ofNational = likelihoodByLength(national)
	}
	switch {
	case ofNational > ofWhole, ofNational > unlikely && ofNational == ofWhole && (usual || e164(national) == e164(whole)):
		return national
	case ofWhole > ofNational && strings.HasPrefix(digits, code): // with another country's code, it may be a slip of the finger
		return whole
	}
	return nil
}

// dialledAbroad returns what the digits may be after 00, and after the region's own prefix. In Korea that can be 001.
func dialledAbroad(digits, region string) (numbers []*phonenumbers.PhoneNumber) {
	if rest, ok := strings.CutPrefix(digits, "00"); ok {
		numbers = append(numbers, international(rest))
	}
	if n, err := phonenumbers.ParseAndKeepRawInput(digits, region); err == nil && n.GetCountryCodeSource() == phonenumbers.PhoneNumber_FROM_NUMBER_WITH_IDD {
		numbers = append(numbers, international(e164(n)[1:]))
	}
	numbers = slices.DeleteFunc(numbers, func(n *phonenumbers.PhoneNumber) bool { return likelihoodOf(n) == unlikely })
	return slices.CompactFunc(numbers, func(a, b *phonenumbers.PhoneNumber) bool { return e164(a) == e164(b) })
}

// isUsualForm reports whether digits are how a number is written in its own country, with the leading 0 if it has one.
func isUsualForm(digits string, number *phonenumbers.PhoneNumber, region string) bool {
	return digits == phonenumbers.GetNddPrefixForRegion(region, true)+phonenumbers.GetNationalSignificantNumber(number) ||
		phonenumbers.IsValidNumber(number) && digits == phonenumbers.NormalizeDigitsOnly(phonenumbers.Format(number, phonenumbers.NATIONAL))
}

// likelihood ranks a number as one that somebody gave for their texts.
type likelihood int

const (
	unlikely likelihood = iota
	mobileLength
	otherKind
	mobile
)

func likelihoodOf(number *phonenumbers.PhoneNumber) likelihood {
	switch {
	case number == nil:
		return unlikely
	case isMobile(number):
		return mobile
	case phonenumbers.IsValidNumber(number):
		return otherKind
	}
	return likelihoodByLength(number)
}

func isMobile(number *phonenumbers.PhoneNumber) bool {
	kind := phonenumbers.GetNumberType(number)
	return kind == phonenumbers.MOBILE || kind == phonenumbers.FIXED_LINE_OR_MOBILE
}

func likelihoodByLength(number *phonenumbers.PhoneNumber) likelihood {
	isItsLength := func(n int32) bool { return int(n) == len(phonenumbers.GetNationalSignificantNumber(number)) }
	if slices.ContainsFunc(mobileLengths()[number.GetCountryCode()], isItsLength) {
		return mobileLength
	}
	return unlikely
}

// mobileLengths is by country code.
var mobileLengths = sync.OnceValue(func() map[int32][]int32 {
	lengths := map[int32][]int32{}
	all, _ := phonenumbers.MetadataCollection() // it is built in
	for _, region := range all.GetMetadata() {
		own := region.GetMobile().GetPossibleLength()
		if len(own) == 0 {
			own = region.GetGeneralDesc().GetPossibleLength()
		}
		lengths[region.GetCountryCode()] = append(lengths[region.GetCountryCode()], own...)
	}
	return lengths
})
