package sheet

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// A numberFormat is the part of a format code that changes what a number means. It is dateFormat, timeFormat, or:
//
//	00000  a whole number is padded with zeros, as postcodes are
//	.00    this many decimals are always shown, as for money
//	%      a percentage, which may follow decimals
type numberFormat string

const (
	dateFormat numberFormat = "date"
	timeFormat numberFormat = "time"

	// formatMark is a noncharacter, which no cell's text should hold.
	formatMark = "\uFDD0"

	// A spreadsheet keeps 15 digits. Past them, a number is no longer the one that was typed.
	exactDigits = 15
	exactBelow  = 1e15
	lastDay     = 2958465 // 9999-12-31
)

// markFormats rewrites a workbook's formats so that excelize prints a number in full, then formatMark and its
// numberFormat. Left alone it would print a phone number as 8.210123457E+11 and a date as 03-01-24, and with
// RawCellValue nothing tells a date from a number.
func markFormats(file *excelize.File) error {
	styles, formats := file.Styles, map[int]numberFormat{}
	if styles.CellXfs == nil {
		return nil
	}
	if styles.NumFmts != nil {
		for _, format := range styles.NumFmts.NumFmt {
			formats[format.NumFmtID] = parseFormat(format.FormatCode)
		}
	}
	for i, style := range styles.CellXfs.Xf {
		id := *cmp.Or(style.NumFmtID, new(0))
		if _, known := formats[id]; !known {
			formats[id] = builtInFormat(id)
		}
		if formats[id] == "" {
			styles.CellXfs.Xf[i].NumFmtID = new(-1) // with an unknown format, excelize prints the number as it is
		}
	}
	var marked strings.Builder
	for id, format := range formats {
		fmt.Fprintf(&marked, `<numFmt numFmtId="%d" formatCode='0.00000000000000E+00"%s%s"'/>`, id, formatMark, format)
	}
	styles.NumFmts = nil // its type is not exported, so only unmarshalling can make one
	return xml.Unmarshal([]byte("<numFmts>"+marked.String()+"</numFmts>"), &styles.NumFmts)
}

// builtInFormat follows ECMA-376 part 1, section 18.8.30, with the East Asian dates.
func builtInFormat(n int) numberFormat {
	switch {
	case n == 2, n == 4, n == 7, n == 8, n == 39, n == 40, n == 43, n == 44:
		return ".00"
	case n == 9:
		return "%"
	case n == 10:
		return ".00%"
	case 18 <= n && n <= 21, n == 32, n == 33, n == 45, n == 47:
		return timeFormat
	case 14 <= n && n <= 22, 27 <= n && n <= 36, 50 <= n && n <= 58:
		return dateFormat
	}
	return ""
}

// What a format shows as it is: quoted and escaped text, padding, colours and locales.
var formatLiterals = lazyregexp.New(`"[^"]*"|[\\_*].|\[[^\]]*\]|general`)

// Optional digits, exponents and scaling commas after the zeros make the places vary.
var fixedPlaces = lazyregexp.New(`^[^.]*(\.0{1,15})[^0#?e,/.]*$`)

func parseFormat(code string) numberFormat {
	code = strings.ToLower(code)
	if strings.Contains(code, "[h") || strings.Contains(code, "[m]") || strings.Contains(code, "[mm]") {
		return "" // a duration
	}
	code, _, _ = strings.Cut(formatLiterals.ReplaceAllString(code, ""), ";")
	var places numberFormat
	if match := fixedPlaces.FindStringSubmatch(code); match != nil {
		places = numberFormat(match[1])
	}
	switch {
	case strings.ContainsAny(code, "yd"), strings.Contains(code, "mmm"):
		return dateFormat
	case strings.ContainsAny(code, "hs"):
		return timeFormat
	case strings.Contains(code, "%"):
		return places + "%"
	case strings.Trim(code, "0") == "":
		return numberFormat(code[:min(len(code), 2*exactDigits)])
	}
	return places
}

// show writes a number as a person would, and a date in ISO order.
func (f numberFormat) show(value float64, from1904 bool) string {
	switch code, zeros := string(f), strings.Count(string(f), "0"); {
	case strings.HasSuffix(code, "%"):
		return rounded(100*value, zeros) + "%"
	case strings.HasPrefix(code, "."):
		return rounded(value, zeros)
	case zeros > 0 && value >= 0 && value == math.Trunc(value):
		return fmt.Sprintf("%0*.0f", zeros, value)
	case (f == dateFormat || f == timeFormat) && 0 <= value && value <= lastDay:
		return f.showTime(value, from1904)
	}
	return rounded(value, 0)
}

// rounded drops the noise of binary fractions, and then rounds a half away from zero, as spreadsheets do.
// With 0 places it shows as many as there are.
func rounded(value float64, places int) string {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'e', exactDigits-1, 64), 64)
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if exact, ok := new(big.Rat).SetString(text); ok && places > 0 {
		return exact.FloatString(places)
	}
	return text
}

func (f numberFormat) showTime(days float64, from1904 bool) string {
	epoch := time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	if from1904 {
		epoch = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	} else if days < 60 {
		epoch = epoch.AddDate(0, 0, 1) // spreadsheets count a 29 February 1900
	}
	at := time.Unix(epoch.Unix()+int64(math.Round(days*86400)), 0).UTC()
	// Zero seconds are left out, and so is a date's midnight.
	if f == timeFormat {
		return strings.TrimSuffix(at.Format(time.TimeOnly), ":00")
	}
	return strings.TrimSuffix(strings.TrimSuffix(at.Format(time.DateTime), ":00"), " 00:00")
}
