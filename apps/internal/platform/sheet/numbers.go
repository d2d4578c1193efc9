package sheet

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// numberFormat is what a cell's style says that its number means.
type numberFormat struct {
	kind numberKind
	// digits is what a whole number is padded to with zeros, as postcodes are.
	digits int
	// places is how many decimals are always shown, as for money, or 0 for as many as there are.
	places int
}

type numberKind uint8

const (
	plainNumber numberKind = iota
	percentage
	date
	timeOfDay
)

const (
	// A spreadsheet keeps 15 digits. Past them, a number is no longer the one that was typed.
	exactDigits = 15
	exactBelow  = 1e15
	lastDay     = 2958465 // 9999-12-31
)

// formatMark is a noncharacter, which no cell's text should hold.
const formatMark = "\uFDD0"

// markFormats returns a workbook's number formats by ID, and rewrites them so that excelize prints a number
// in full, then formatMark and the ID. Left alone it would print a phone number as 8.210123457E+11, and its
// streamed rows do not say which format a raw value has.
func markFormats(file *excelize.File) (map[string]numberFormat, error) {
	styles, custom, formats := file.Styles, map[int]numberFormat{}, map[string]numberFormat{}
	if styles.CellXfs == nil {
		return formats, nil
	}
	if styles.NumFmts != nil {
		for _, format := range styles.NumFmts.NumFmt {
			custom[format.NumFmtID] = parseFormat(format.FormatCode)
		}
	}
	for i, style := range styles.CellXfs.Xf {
		id := *cmp.Or(style.NumFmtID, new(0))
		format, ok := custom[id]
		if !ok {
			format = builtInFormat(id)
		}
		if format == (numberFormat{}) {
			styles.CellXfs.Xf[i].NumFmtID = new(-1) // with an unknown format, excelize prints the number as it is
		} else {
			formats[strconv.Itoa(id)] = format
		}
	}
	var marked strings.Builder
	for id := range formats {
		fmt.Fprintf(&marked, `<numFmt numFmtId="%s" formatCode='0.00000000000000E+00"%s%[1]s"'/>`, id, formatMark)
	}
	styles.NumFmts = nil // its type is not exported, so only unmarshalling can make one
	return formats, xml.Unmarshal([]byte("<numFmts>"+marked.String()+"</numFmts>"), &styles.NumFmts)
}

// builtInFormat follows ECMA-376 part 1, section 18.8.30, with the East Asian dates.
func builtInFormat(n int) numberFormat {
	switch {
	case n == 2, n == 4, n == 7, n == 8, n == 39, n == 40, n == 43, n == 44:
		return numberFormat{places: 2}
	case n == 9:
		return numberFormat{kind: percentage}
	case n == 10:
		return numberFormat{kind: percentage, places: 2}
	case 18 <= n && n <= 21, n == 32, n == 33, n == 45, n == 47:
		return numberFormat{kind: timeOfDay}
	case 14 <= n && n <= 22, 27 <= n && n <= 36, 50 <= n && n <= 58:
		return numberFormat{kind: date}
	}
	return numberFormat{}
}

// What a format shows as it is: quoted and escaped text, padding, colours and locales.
var formatLiterals = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general`)

// Optional digits, exponents and scaling commas after the zeros make the places vary.
var fixedPlaces = regexp.MustCompile(`^[^.]*\.(0{1,15})[^0#?e,/.]*$`)

func parseFormat(code string) numberFormat {
	code = strings.ToLower(code)
	isDuration := strings.Contains(code, "[h") || strings.Contains(code, "[m]") || strings.Contains(code, "[mm]")
	code, _, _ = strings.Cut(formatLiterals.ReplaceAllString(code, ""), ";")
	var places int
	if zeros := fixedPlaces.FindStringSubmatch(code); zeros != nil && !isDuration {
		places = len(zeros[1])
	}
	switch {
	case isDuration:
	case strings.ContainsAny(code, "yd"), strings.Contains(code, "mmm"):
		return numberFormat{kind: date}
	case strings.ContainsAny(code, "hs"):
		return numberFormat{kind: timeOfDay}
	case strings.Contains(code, "%"):
		return numberFormat{kind: percentage, places: places}
	case strings.Trim(code, "0") == "":
		return numberFormat{digits: min(len(code), 2*exactDigits)}
	}
	return numberFormat{places: places}
}

// show writes a number as a person would, and a date in ISO order.
func (f numberFormat) show(value float64, from1904 bool) string {
	switch {
	case f.kind == percentage:
		return f.rounded(100*value) + "%"
	case f.kind != plainNumber && 0 <= value && value <= lastDay:
		return formatTime(value, f.kind, from1904)
	case f.digits > 0 && value >= 0 && value == math.Trunc(value):
		return fmt.Sprintf("%0*.0f", f.digits, value)
	}
	return f.rounded(value)
}

// rounded drops the noise of binary fractions, and then rounds a half away from zero, as spreadsheets do.
func (f numberFormat) rounded(value float64) string {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'e', exactDigits-1, 64), 64)
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if exact, ok := new(big.Rat).SetString(text); ok && f.places > 0 {
		return exact.FloatString(f.places)
	}
	return text
}

func formatTime(days float64, kind numberKind, from1904 bool) string {
	epoch := time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	if from1904 {
		epoch = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	} else if days < 60 {
		epoch = epoch.AddDate(0, 0, 1) // spreadsheets count a 29 February 1900
	}
	seconds := int64(math.Round(days * 86400))
	at := time.Unix(epoch.Unix()+seconds, 0).UTC()
	clock := "15:04"
	if at.Second() != 0 {
		clock = time.TimeOnly
	}
	switch {
	case kind == timeOfDay:
		return at.Format(clock)
	case seconds%86400 == 0:
		return at.Format(time.DateOnly)
	}
	return at.Format(time.DateOnly + " " + clock)
}
