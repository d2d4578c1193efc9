package audience

import (
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

var (
	dollarTag = lazyregexp.New(`^\$([A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?\$`)
	// A string goes on at a quote that follows it on a later line.
	continuation = lazyregexp.New(`^([ \t\f\v]|(--[^\r\n]*)?[\r\n])*(--[^\r\n]*)?[\r\n][ \t\f\v]*'`)
)

// trimStatement drops the semicolons, comments and space around a statement, so
// that it can be a subquery. It need only find where quotes and comments end:
// PostgreSQL judges the statement itself.
func trimStatement(sql string) string {
	sql = strings.TrimPrefix(sql, "\uFEFF")
	start, end := -1, 0
	for i := 0; i < len(sql); {
		length, matters := nextToken(sql[i:])
		if matters {
			if start < 0 {
				start = i
			}
			end = i + length
		}
		i += length
	}
	return sql[max(start, 0):end]
}

// nextToken follows section 4.1 of PostgreSQL's manual. What is left open runs to the end.
func nextToken(sql string) (length int, matters bool) {
	switch c := sql[0]; {
	case strings.IndexByte("; \t\r\n\f\v", c) >= 0:
		return 1, false
	case strings.HasPrefix(sql, "--"):
		if end := strings.IndexAny(sql, "\r\n"); end >= 0 {
			return end, false
		}
		return len(sql), false
	case strings.HasPrefix(sql, "/*"):
		return blockComment(sql)
	case c == '\'' || c == '"':
		return quoted(sql, 0, false), true
	case strings.HasPrefix(sql, "E'") || strings.HasPrefix(sql, "e'"):
		return quoted(sql, 1, true), true
	case c == '$':
		tag := dollarTag.FindString(sql)
		if tag == "" {
			return 1, true
		}
		if end := strings.Index(sql[len(tag):], tag); end >= 0 {
			return end + 2*len(tag), true
		}
		return len(sql), true
	}
	for length < len(sql) && isWordByte(sql[length]) {
		length++
	}
	return max(length, 1), true
}

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func quoted(sql string, open int, backslashes bool) int {
	for i := open + 1; i < len(sql); i++ {
		switch {
		case backslashes && sql[i] == '\\':
			i++
		case sql[i] != sql[open]:
		case i+1 < len(sql) && sql[i+1] == sql[open]:
			i++
		case backslashes && continuation.MatchString(sql[i+1:]):
			i += len(continuation.FindString(sql[i+1:]))
		default:
			return i + 1
		}
	}
	return len(sql)
}

// An unclosed comment matters: dropping it could drop a WHERE clause.
func blockComment(sql string) (length int, matters bool) {
	depth := 0
	for i := 0; i+1 < len(sql); i++ {
		switch sql[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			depth, i = depth-1, i+1
			if depth == 0 {
				return i + 1, false
			}
		}
	}
	return len(sql), true
}
