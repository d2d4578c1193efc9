package channel

import (
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/nyaruka/phonenumbers"
)

// IsRegion reports whether phone numbers have a country with this code, such as KR.
func IsRegion(code string) bool { return phonenumbers.GetCountryCodeForRegion(code) != 0 }

// ParsePhone returns one number in E.164. One without a country code is in region, or invalid if that is empty.
// It goes by length alone, since new ranges are given out faster than tables learn of them.
func ParsePhone(text, region string) (Address, error) {
	// Phones put invisible marks around a number that is copied.
	text = strings.TrimPrefix(strings.TrimSpace(strings.Map(withoutMarks, text)), "tel:")
	if text == "" {
		return "", ErrNoAddress
	}
	// The library would read letters as a keypad's digits, and take the first of two numbers.
	if len(text) > 100 || strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsDigit(r) && r != ' ' && !unicode.Is(unicode.Dash, r) && !strings.ContainsRune("+＋()./", r)
	}) {
		return "", ErrInvalidAddress
	}
	number, err := phonenumbers.Parse(text, region)
	if err != nil || phonenumbers.IsPossibleNumberWithReason(number) != phonenumbers.IS_POSSIBLE {
		return "", ErrInvalidAddress
	}
	return Address(phonenumbers.Format(number, phonenumbers.E164)), nil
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

// The default alphabet of 3GPP TS 23.038 section 6.2.1, and its extension, whose characters take two places.
const (
	gsmBasic    = "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./:;<=>?¡ÄÖÑÜ§¿äöñüà"
	gsmExtended = "\f^{}\\[~]|€"
)

func gsmWidth(r rune) int {
	switch {
	case isAlphanumeric(r) || strings.ContainsRune(gsmBasic, r):
		return 1
	case strings.ContainsRune(gsmExtended, r):
		return 2
	}
	return 0
}

// Segments counts the parts that an SMS is billed as. nonGSM is the first character that forces it into UCS-2, or 0.
func Segments(text string) (segments int, nonGSM rune) {
	width, alone, each := gsmWidth, 160, 153
	for _, r := range text {
		if gsmWidth(r) == 0 {
			nonGSM, width, alone, each = r, utf16.RuneLen, 70, 67
			break
		}
	}
	// A character is never split between two parts.
	segments, total, filled := 1, 0, 0
	for _, r := range text {
		total, filled = total+width(r), filled+width(r)
		if filled > each {
			segments, filled = segments+1, width(r)
		}
	}
	if total <= alone {
		return 1, nonGSM
	}
	return segments, nonGSM
}
