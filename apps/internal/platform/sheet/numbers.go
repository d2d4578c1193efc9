package sheet

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// numberFormat is what a cell's style says that its number means.
type numberFormat struct {
	kind numberKind
	// digits is what a whole number is padded to with zeros, as postcodes are.
	digits uint8
	// places is how many decimals are always shown, as for money, or 0 for as many as there are.
	places uint8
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

func (w *workbook) readFormats(part string) error {
	custom := map[string]numberFormat{}
	inCellStyles := false
	return w.eachTag(part, func(t tag) {
		switch id := t.attribute("numFmtId"); {
		case t.opens("numFmt") && len(w.formats) == 0:
			custom[id] = parseFormat(t.attribute("formatCode"))
		case t.name == "cellXfs":
			inCellStyles = !t.isEnd
		case t.opens("xf") && inCellStyles:
			format, ok := custom[id]
			if !ok {
				format = builtInFormat(id)
			}
			w.formats = append(w.formats, format)
		}
	})
}

// builtInFormat follows ECMA-376 part 1, section 18.8.30, with the East Asian dates.
func builtInFormat(id string) numberFormat {
	switch n, _ := strconv.Atoi(id); {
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
	var places uint8
	if zeros := fixedPlaces.FindStringSubmatch(code); zeros != nil && !isDuration {
		places = uint8(len(zeros[1]))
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
		return numberFormat{digits: uint8(min(len(code), 2*exactDigits))}
	}
	return numberFormat{places: places}
}

// show writes a stored number as a person would, and a date in ISO order.
func (f numberFormat) show(stored string, from1904 bool) string {
	isWhole := strings.Trim(stored, "0123456789") == ""
	if f.kind != plainNumber || f.places > 0 || !isWhole {
		value, err := strconv.ParseFloat(strings.TrimSpace(stored), 64)
		switch {
		case err != nil || math.IsNaN(value) || math.Abs(value) >= exactBelow:
			return stored
		case f.kind == percentage:
			return f.rounded(100*value) + "%"
		case f.places > 0:
			return f.rounded(value)
		case f.kind != plainNumber && 0 <= value && value <= lastDay:
			return moment(value, f.kind, from1904)
		}
		stored, isWhole = decimal(value), value >= 0 && value == math.Trunc(value)
	}
	if !isWhole {
		return stored
	}
	return strings.Repeat("0", max(int(f.digits)-len(stored), 0)) + stored
}

// rounded takes a half away from zero, as spreadsheets do.
func (f numberFormat) rounded(value float64) string {
	text := decimal(value)
	if exact, ok := new(big.Rat).SetString(text); ok && f.places > 0 {
		return exact.FloatString(int(f.places))
	}
	return text
}

// decimal drops the noise of binary fractions, as in 0.30000000000000004.
func decimal(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', exactDigits-1, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func moment(days float64, kind numberKind, from1904 bool) string {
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
