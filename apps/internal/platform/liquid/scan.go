package liquid

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// scanner parses the expressions in one tag. After the first fault it consumes nothing more, and end returns that fault.
type scanner struct {
	source, rest string
	namespace    string
	place        Place
	newTag       func(Kind, string) *Tag
	depth        int
	err          error
}

func (p *parser) scan(t token) *scanner {
	source := "{% " + strings.TrimSpace(t.name+t.text) + " %}"
	if t.kind == outputToken {
		source = "{{" + t.text + "}}"
	}
	return &scanner{
		source: source, rest: t.text, namespace: p.set.Namespace, place: p.place(t),
		newTag: func(kind Kind, text string) *Tag { return p.newTag(kind, t, text) },
	}
}

func (s *scanner) refuse(err error) {
	if s.err == nil {
		s.err, s.rest = err, ""
	}
}

var leftByEditor = lazyregexp.New(`^([“”‘’]|&#?\w+;)`)

func (s *scanner) expected(what string) {
	found := "its end"
	if s.skipSpace(); s.rest != "" {
		found = fmt.Sprintf("%.20q", strings.TrimSpace(s.rest))
	}
	if leftByEditor.MatchString(s.rest) {
		found += `, which an editor may have put for a plain " ' < or >`
	}
	s.refuse(fmt.Errorf("cannot read %.80s; it needs %s at %s", strings.Join(strings.Fields(s.source), " "), what, found))
}

func (s *scanner) skipSpace() { s.rest = strings.TrimLeftFunc(s.rest, unicode.IsSpace) }

func (s *scanner) atEnd() bool {
	s.skipSpace()
	return s.rest == ""
}

func (s *scanner) end() error {
	if !s.atEnd() {
		s.expected("to end")
	}
	return s.place.blame(s.err)
}

func (s *scanner) accept(symbol string) (found bool) {
	s.skipSpace()
	s.rest, found = strings.CutPrefix(s.rest, symbol)
	return found
}

func (s *scanner) require(symbol string) {
	if !s.accept(symbol) {
		s.expected(symbol)
	}
}

func isWordRune(r rune) bool { return r == '_' || unicode.In(r, unicode.L, unicode.M, unicode.Nd) }

var wordForm = lazyregexp.New(`^[\pL_][\pL\pM\d_-]*\??`)

func (s *scanner) peekWord() string {
	s.skipSpace()
	return wordForm.FindString(s.rest)
}

func (s *scanner) acceptWord(word string) bool { return s.peekWord() == word && s.accept(word) }

func (s *scanner) word() string {
	word := s.peekWord()
	if s.rest = s.rest[len(word):]; word == "" {
		s.expected("a name")
	}
	return word
}

// newName reads the name that a tag gives a value to.
func (s *scanner) newName() string {
	name := s.word()
	if name == s.namespace {
		s.refuse(fmt.Errorf("the name %s is taken; choose another", name))
	}
	return name
}

// acceptKeyword reads "name:", and returns the name or nothing.
func (s *scanner) acceptKeyword() string {
	word := s.peekWord()
	if word == "" || !strings.HasPrefix(strings.TrimLeftFunc(s.rest[len(word):], unicode.IsSpace), ":") {
		return ""
	}
	s.accept(word)
	s.accept(":")
	return word
}

var (
	numberForm = lazyregexp.New(`^-?\d+(\.\d+)?`)
	keywords   = map[string]any{"true": true, "false": false, "nil": nil, "null": nil, "blank": blank, "empty": empty}
)

// term reads a literal, a range or a path.
func (s *scanner) term() expression {
	if s.depth++; s.depth > deepest {
		s.refuse(errTooDeep)
	}
	defer func() { s.depth-- }()
	word := s.peekWord()
	if value, isKeyword := keywords[word]; isKeyword {
		s.accept(word)
		return literal{value: value}
	}
	switch digits := numberForm.FindString(s.rest); {
	case digits != "":
		s.accept(digits)
		return literal{value: parseNumber(digits)}
	case strings.HasPrefix(s.rest, `"`) || strings.HasPrefix(s.rest, `'`):
		quoted, rest, closed := strings.Cut(s.rest[1:], s.rest[:1])
		if !closed {
			s.expected("a closing quote")
		}
		s.rest = rest
		return literal{asMarkup(quoted), s.newTag(Text, quoted)}
	case s.accept("("):
		from := s.term()
		s.require("..")
		to := s.term()
		s.require(")")
		return rangeOf{from, to}
	case word != "" || strings.HasPrefix(s.rest, "["):
		return s.path()
	}
	s.expected("a value")
	return literal{}
}

func (s *scanner) path() expression {
	var keys []key
	start := s.rest
	if s.peekWord() != "" {
		keys = append(keys, key{literal{value: s.word()}, true})
	}
	for s.skipSpace(); !strings.HasPrefix(s.rest, ".."); s.skipSpace() {
		if s.accept(".") {
			keys = append(keys, key{literal{value: s.word()}, true})
			continue
		} else if !s.accept("[") {
			break
		}
		keys = append(keys, key{s.term(), false})
		s.require("]")
	}
	name, isFixed := fixedText(keys[0].expression)
	if keys = keys[1:]; !isFixed {
		s.refuse(errors.New("a variable's name cannot be computed, since it could not be checked; use case and when"))
	}
	if name == s.namespace && len(keys) > 0 {
		column, isFixed := fixedText(keys[0].expression)
		if name, keys = name+"."+column, keys[1:]; !isFixed {
			s.refuse(fmt.Errorf("what follows %s cannot be computed, since it could not be checked; use case and when", s.namespace))
		}
	}
	return &path{name, keys, s.newTag(Value, strings.TrimSpace(start[:len(start)-len(s.rest)]))}
}

func fixedText(e expression) (string, bool) {
	l, _ := e.(literal)
	text, isText := l.value.(string)
	return Plain(text), isText
}

// parseNumber keeps as text an integer that is too long, so that it is still put out exactly.
func parseNumber(digits string) any {
	if whole, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return whole
	}
	if fraction, err := strconv.ParseFloat(digits, 64); err == nil && strings.ContainsAny(digits, ".eE") {
		return fraction
	}
	return digits
}

// pipeline reads a term and its filters.
func (s *scanner) pipeline() *pipeline {
	p := &pipeline{input: s.term()}
	for s.accept("|") {
		call := filterCall{name: s.word()}
		for more := s.accept(":"); more; more = s.accept(",") {
			switch keyword := s.acceptKeyword(); {
			case keyword == "":
				call.arguments = append(call.arguments, s.term())
			case keyword == "allow_false" && call.name == "default":
				call.allowFalse = s.term()
			default:
				s.refuse(fmt.Errorf("the filter %.60s takes no %.60s", call.name, keyword))
			}
		}
		if err := call.bind(); err != nil {
			s.refuse(err)
		}
		p.filters = append(p.filters, call)
	}
	return p
}

var operators = []string{"==", "!=", "<>", "<=", ">=", "<", ">"}

// condition reads comparisons joined by and and or, which Liquid groups from the right.
func (s *scanner) condition() (c condition) {
	for {
		next := comparison{left: s.term()}
		for _, operator := range operators {
			if next.operator == "" && s.accept(operator) {
				next.operator = operator
			}
		}
		if next.operator == "" && s.acceptWord("contains") {
			next.operator = "contains"
		}
		if next.operator != "" {
			next.right = s.term()
		}
		next.thenOr = s.acceptWord("or")
		if c = append(c, next); !next.thenOr && !s.acceptWord("and") {
			return c
		}
	}
}
