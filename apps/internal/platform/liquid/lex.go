package liquid

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

type tokenKind uint8

const (
	endOfSource tokenKind = iota
	textToken
	outputToken
	tagToken
)

// token is a text, the inside of {{ }}, or a tag's name and the rest of it.
type token struct {
	kind       tokenKind
	name, text string
	line       int
}

// tokens is a source, or the lines of a liquid tag.
type tokens interface {
	next() (token, error)
}

const whitespace = " \t\r\n\f\v"

type lexer struct {
	rest string
	line int
	// trim means that the last tag ended with a hyphen.
	trim bool
}

func (l *lexer) take(n int) string {
	taken := l.rest[:n]
	l.rest, l.line = l.rest[n:], l.line+strings.Count(taken, "\n")
	return taken
}

func (l *lexer) next() (token, error) {
	if l.trim {
		l.take(len(l.rest) - len(strings.TrimLeft(l.rest, whitespace)))
		l.trim = false
	}
	t := token{line: l.line}
	if l.rest == "" {
		return t, nil
	}
	if open := indexOfTag(l.rest); open > 0 {
		t.kind, t.text = textToken, l.take(open)
		if len(l.rest) > 2 && l.rest[2] == '-' {
			t.text = strings.TrimRight(t.text, whitespace)
		}
		return t, nil
	}
	end, closer := strings.Index(l.rest[2:], "%}"), "%}"
	if t.kind = tagToken; l.rest[1] == '{' {
		t.kind, end, closer = outputToken, endOfOutput(l.rest[2:]), "}}"
	}
	if end < 0 {
		start, _, _ := strings.Cut(l.rest, "\n")
		return t, fmt.Errorf("cannot read %.40s; it has no closing %s. For the braces themselves, put them between {%% raw %%} and {%% endraw %%}", start, closer)
	}
	t.text = strings.TrimPrefix(l.take(end + 4)[2:end+2], "-")
	t.text, l.trim = strings.CutSuffix(t.text, "-")
	if t.kind == tagToken {
		t.name, t.text = cutName(t.text)
	}
	return t, nil
}

// indexOfTag returns the length of the text if it has none.
func indexOfTag(text string) int {
	for i := 0; i+1 < len(text); i++ {
		if text[i] == '{' && (text[i+1] == '{' || text[i+1] == '%') {
			return i
		}
	}
	return len(text)
}

var wholeOutput = lazyregexp.New(`^(?:[^"'}]|"[^"]*"|'[^']*')*\}\}`)

// endOfOutput passes over braces in quotes, if the quotes are in pairs.
func endOfOutput(text string) int {
	first := strings.Index(text, "}}")
	if first >= 0 && strings.ContainsAny(text[:first], `"'`) {
		if whole := wholeOutput.FindString(text[:min(len(text), first+longestQuote)]); whole != "" {
			return len(whole) - 2
		}
	}
	return first
}

// A stray quote is not followed further than this, so that a source full of them is read quickly.
const longestQuote = 500

func cutName(tag string) (name, rest string) {
	tag = strings.TrimLeftFunc(tag, unicode.IsSpace)
	end := len(tag) - len(strings.TrimLeftFunc(tag, isWordRune))
	if strings.HasPrefix(tag, "#") {
		end = 1
	}
	return tag[:end], tag[end:]
}

var verbatimEnds = map[string]*lazyregexp.Regexp{
	"raw": lazyregexp.New(`\{%-?\s*endraw\s*(-?)%\}`),
	"doc": lazyregexp.New(`\{%-?\s*enddoc\s*(-?)%\}`),
}

// verbatim returns the text up to the end of a raw or doc tag.
func (l *lexer) verbatim(name string) (string, error) {
	at := verbatimEnds[name].FindStringSubmatchIndex(l.rest)
	if at == nil {
		return "", unclosed(name)
	}
	l.trim = at[3] > at[2]
	return l.take(at[1])[:at[0]], nil
}

// lineLexer reads the inside of a liquid tag, in which each line is a tag.
type lineLexer struct {
	rest string
	line int
}

func (l *lineLexer) next() (token, error) {
	for l.rest != "" {
		t := token{kind: tagToken, line: l.line}
		t.text, l.rest, _ = strings.Cut(l.rest, "\n")
		l.line++
		if strings.TrimSpace(t.text) != "" {
			t.name, t.text = cutName(t.text)
			return t, nil
		}
	}
	return token{line: l.line}, nil
}
