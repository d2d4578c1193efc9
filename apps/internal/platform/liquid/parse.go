package liquid

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/spelling"
)

// deepest bounds how tags, brackets, partials and data nest.
const deepest = 100

var errTooDeep = fmt.Errorf("%w: it nests over %d deep", ErrLimit, deepest)

type node interface {
	render(*renderer) error
	inspect(*inspector)
}

type block struct {
	nodes []node
	// blank means that it has only white space and tags that put out nothing.
	blank bool
}

type parser struct {
	set              *Set
	tokens           tokens
	partial          string
	isLayout, yields bool
	// enclosed counts the open captures and loops.
	depth, enclosed int
}

// A tagParser returns the tag's node, which may be nil, and whether it is blank.
type tagParser func(p *parser, t token) (n node, blank bool, err error)

var tagParsers map[string]tagParser

// It is set here since the parsers refer back to it.
func init() {
	tagParsers = map[string]tagParser{
		"if": (*parser).parseIf, "unless": (*parser).parseIf, "case": (*parser).parseCase,
		"for": (*parser).parseLoop, "tablerow": (*parser).parseLoop,
		"break": (*parser).parseStop, "continue": (*parser).parseStop, "skip": (*parser).parseStop,
		"assign": (*parser).parseAssign, "capture": (*parser).parseCapture, "echo": (*parser).parseOutput,
		"increment": (*parser).parseCounter, "decrement": (*parser).parseCounter, "cycle": (*parser).parseCycle, "ifchanged": (*parser).parseIfChanged,
		"render": (*parser).parseInclusion, "include": (*parser).parseInclusion,
		"raw": (*parser).parseVerbatim, "doc": (*parser).parseVerbatim, "comment": (*parser).parseComment, "#": (*parser).parseNote,
		"liquid": (*parser).parseLines,
	}
}

// IsTag reports whether a name is that of a tag, or of a part of one.
func IsTag(name string) bool {
	return tagParsers[strings.TrimPrefix(name, "end")] != nil || name == "else" || name == "elsif" || name == "when"
}

// TagNames returns the names that open a tag.
func TagNames() []string { return slices.Sorted(maps.Keys(tagParsers)) }

func (p *parser) place(t token) Place { return Place{p.partial, t.line} }

func (p *parser) newTag(kind Kind, t token, text string) *Tag {
	p.set.tags++
	return &Tag{ID: p.set.tags, Kind: kind, Place: p.place(t), Text: text}
}

func (p *parser) parseSource(source string) (block, error) {
	p.tokens = &lexer{rest: asData(source), line: 1}
	body, _, err := p.parseUntil()
	return body, err
}

// parseUntil returns the nodes before a tag with one of some names, and that tag. The last name is the one that ends the block.
func (p *parser) parseUntil(ends ...string) (b block, end token, err error) {
	if p.depth++; p.depth > deepest {
		return b, end, errTooDeep
	}
	defer func() { p.depth-- }()
	for b.blank = true; ; {
		t, err := p.tokens.next()
		var n node
		blank := false
		switch {
		case err != nil:
		case t.kind == endOfSource && len(ends) > 0:
			return b, t, unclosed(strings.TrimPrefix(ends[len(ends)-1], "end"))
		case t.kind == endOfSource || t.kind == tagToken && slices.Contains(ends, t.name):
			return b, t, nil
		case t.kind == textToken:
			n, blank = p.newText(t, t.text), strings.Trim(t.text, whitespace) == ""
		case t.kind == outputToken:
			n, blank, err = p.parseOutput(t)
		case t.name == "":
			s := p.scan(t)
			s.expected("a tag's name")
			err = s.err
		case tagParsers[t.name] == nil:
			err = unknownTag(t.name, ends)
		default:
			n, blank, err = tagParsers[t.name](p, t)
		}
		if err != nil {
			return b, t, p.place(t).blame(err)
		}
		if b.blank = b.blank && blank; n != nil {
			b.nodes = append(b.nodes, n)
		}
	}
}

func unclosed(name string) error { return fmt.Errorf("{%% %s %%} has no {%% end%[1]s %%}", name) }

func unknownTag(name string, ends []string) error {
	switch suggestion := spelling.Suggestion(name, slices.Concat(ends, TagNames())); {
	case IsTag(name) && len(ends) > 0:
		return fmt.Errorf("{%% %s %%} is out of place; {%% %s %%} must come first", name, ends[len(ends)-1])
	case IsTag(name):
		return fmt.Errorf("{%% %s %%} belongs to no open tag", name)
	case suggestion != "":
		return fmt.Errorf("unknown tag %.60q%s", name, suggestion)
	}
	return fmt.Errorf("unknown tag %.60q; if it is meant as text, put it between {%% raw %%} and {%% endraw %%}", name)
}

// dropBlanks follows Liquid, in which a tag whose blocks are all blank does not even put out their white space.
func dropBlanks(blocks ...*block) (blank bool) {
	if slices.ContainsFunc(blocks, func(b *block) bool { return !b.blank }) {
		return false
	}
	for _, b := range blocks {
		b.nodes = slices.DeleteFunc(b.nodes, func(n node) bool {
			_, isText := n.(*text)
			return isText
		})
	}
	return true
}

func takesNothing(t token) error {
	if strings.TrimSpace(t.text) != "" {
		return fmt.Errorf("{%% %s %%} takes nothing after its name", t.name)
	}
	return nil
}

func (p *parser) parseVerbatim(t token) (node, bool, error) {
	l, inSource := p.tokens.(*lexer)
	if !inSource {
		return nil, false, fmt.Errorf("%s cannot be inside a liquid tag", t.name)
	}
	body, err := l.verbatim(t.name)
	if err = errors.Join(err, takesNothing(t)); t.name == "doc" {
		return nil, true, err
	}
	return p.newText(t, body), body == "", err
}

func (p *parser) parseComment(token) (node, bool, error) {
	for open := 1; open > 0; {
		t, err := p.tokens.next()
		switch {
		case err != nil:
		case t.kind == endOfSource:
			err = unclosed("comment")
		case t.name == "raw":
			_, _, err = p.parseVerbatim(t)
		case t.name == "comment":
			open++
		case t.name == "endcomment":
			open--
		}
		if err != nil {
			return nil, false, err
		}
	}
	return nil, true, nil
}

var lineWithoutHash = lazyregexp.New(`\n\s*[^#\s]`)

func (p *parser) parseNote(t token) (node, bool, error) {
	if lineWithoutHash.MatchString(t.text) {
		return nil, false, errors.New("each line of a {% # comment %} must start with #")
	}
	return nil, true, nil
}

func (p *parser) parseLines(t token) (node, bool, error) {
	outer := p.tokens
	p.tokens = &lineLexer{rest: t.text, line: t.line}
	body, _, err := p.parseUntil()
	p.tokens = outer
	return body, body.blank, err
}
