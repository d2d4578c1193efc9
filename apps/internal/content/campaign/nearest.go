package campaign

import (
	"slices"
	"strings"
	"unicode"
)

// nearest returns the known key that typed is a slip for or a part of, or "".
func nearest(typed string, known []string) (best string) {
	typed = lettersOf(typed)
	if typed == "" || len(typed) > 40 {
		return ""
	}
	for _, key := range known {
		if slices.Contains(strings.Split(key, "_"), typed) || lettersOf(strings.Replace(key, "body", "", 1)) == typed {
			return key
		}
	}
	fewest := len(typed)/4 + 2
	for _, key := range known {
		if edits := distance(typed, lettersOf(key)); edits < fewest && edits < len(typed)-1 {
			best, fewest = key, edits
		}
	}
	return best
}

func lettersOf(key string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, key)
}

// distance is Levenshtein's, in bytes.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
