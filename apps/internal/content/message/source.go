package message

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/liquid"
)

// source is a subject, a body, a layout or a field of data. Either it is simple, and so one Template for everyone, or it is Liquid.
type source struct {
	// name is its column, for an error.
	name    string
	context Context
	simple  Template
	liquid  *liquid.Template
	// prefix goes before what liquid comes to. simple has it already.
	prefix string
}

// passage is some of the author's text, and where it starts.
type passage struct {
	source string
	liquid.Place
	text string
}

func (p passage) whereIs(offset int) string {
	p.Line += strings.Count(p.text[:offset], "\n")
	return fmt.Sprint(p.source, ", ", p.Place)
}

// compiler parses the sources of one language.
type compiler struct {
	Content
	needs *Needs
	set   liquid.Set
	// prefix names the translation in a place.
	prefix string
	// partials has the body of each that is used.
	partials []string
	passages []passage
	branches []*Branch
	isLiquid bool
}

func newCompiler(content Content, locale string, needs *Needs) *compiler {
	c := &compiler{Content: content, needs: needs, prefix: translationPrefix(locale), set: liquid.Set{Namespace: audienceVariable}}
	if !content.NotAtHand {
		c.set.Partial = func(name string) (string, error) {
			body, err := content.partial(name, locale)
			c.partials = append(c.partials, body)
			return body, err
		}
	}
	return c
}

func (c *compiler) parse(name, text string, context Context) (s source, err error) {
	s = source{name: name, context: context}
	if tags, isSimple := simpleTags(text); isSimple {
		s.simple = c.bind(s, text, tags)
		return s, nil
	}
	if s.liquid, err = c.set.Parse(text); err != nil {
		return s, fmt.Errorf("%s, %w", name, err)
	}
	return s, c.study(s)
}

// parseLayout returns a source with nothing in it if there is no layout to apply.
func (c *compiler) parseLayout() (s source, err error) {
	s = source{name: "layout", context: InHTML}
	if c.Layout == "" || c.HTML == "" || c.NotAtHand {
		return s, nil
	}
	text, err := c.set.Partial(c.Layout)
	if err == nil {
		s.liquid, err = c.set.ParseLayout(c.Layout, text)
	}
	if err != nil {
		return s, fmt.Errorf("layout, %w", err)
	}
	return s, c.study(s)
}

// use notes a variable, and returns its place among a recipient's values, or -1.
func (c *compiler) use(name string, typed bool, u use) int {
	if c.Source != "" && slices.Contains(digestNames, name) {
		return -1
	}
	return c.needs.add(name, typed, u)
}

// study notes a Liquid source's variables, texts and branches.
func (c *compiler) study(s source) error {
	outline, err := s.liquid.Outline()
	if err != nil {
		return fmt.Errorf("%s, %w", s.name, err)
	}
	c.isLiquid = true
	for _, found := range outline.Uses {
		var u use
		if !found.Optional {
			u = use{fmt.Sprint(c.prefix, s.name, ", ", found.Place), !found.Guarded}
		}
		c.use(found.Name, found.Typed, u)
	}
	if outline.Localizes {
		c.use(LocaleVariable, false, use{})
		c.use(timezoneVariable, false, use{})
	}
	seen := map[*liquid.Tag]bool{}
	for _, tag := range outline.Tags {
		switch {
		case seen[tag]:
		case tag.Kind == liquid.Text:
			c.passages = append(c.passages, passage{s.name, tag.Place, tag.Text})
		case tag.Kind == liquid.Branch:
			c.branches = append(c.branches, &Branch{fmt.Sprint(s.name, ", ", tag.Place), tag.Text, s.name, tag})
		}
		seen[tag] = true
	}
	return nil
}

const (
	quoted = `("[^"]*"|'[^']*')`
	// Editors put no-break spaces where people type spaces.
	gap         = `[\s\x{A0}]*`
	openingForm = `\{%-?(?:[\s\x{A0}]|&nbsp;|&#160;)*(#|\w+)`
)

var (
	simpleTag = lazyregexp.New(`^\{\{` + gap + `(?:` + quoted + `|([\pL_][\pL\pM\d_]*)` +
		`(?:` + gap + `\|` + gap + `default` + gap + `:` + gap + quoted + `)?)` + gap + `\}\}`)
	tagOpening = lazyregexp.New(openingForm)
)

// tagSpan is {{ column }}, {{ column | default: "text" }} or {{ "text" }}, and its place in a text.
type tagSpan struct {
	from, to               int
	text, column, fallback string
}

// simpleTags returns a text's tags, unless any of them needs Liquid. A {% that opens none of Liquid's tags is only text.
func simpleTags(text string) (tags []tagSpan, isSimple bool) {
	lastClose := strings.LastIndex(text, "%}")
	for at := 0; ; {
		before, _, found := strings.Cut(text[at:], "{{")
		if at < lastClose && opensLiquidTag(before[:min(len(before), lastClose-at)]) {
			return nil, false
		} else if !found {
			return tags, true
		}
		at += len(before)
		match := simpleTag.FindStringSubmatch(text[at:])
		if match == nil {
			return nil, false
		}
		tags = append(tags, tagSpan{at, at + len(match[0]), unquote(match[1]), match[2], unquote(match[3])})
		at += len(match[0])
	}
}

func opensLiquidTag(text string) bool {
	return slices.ContainsFunc(tagOpening.FindAllStringSubmatch(text, -1), func(match []string) bool { return liquid.IsTag(match[1]) })
}

func unquote(text string) string {
	if text == "" {
		return ""
	}
	return text[1 : len(text)-1]
}

// bind makes the template of a simple source.
func (c *compiler) bind(s source, text string, tags []tagSpan) (parts Template) {
	at, place := 0, liquid.Place{Line: 1}
	for _, tag := range append(tags, tagSpan{from: len(text), to: len(text)}) {
		before := passage{s.name, place, text[at:tag.from]}
		c.passages, parts = append(c.passages, before), append(parts, Part{Text: before.text}, Part{Text: tag.text})
		if tag.column != "" {
			index := c.use(tag.column, false, use{c.prefix + before.whereIs(len(before.text)), tag.fallback == ""})
			parts[len(parts)-1].Variable = &Variable{Column: tag.column, Index: index, Default: tag.fallback, Context: s.context}
		}
		place.Line += strings.Count(text[at:tag.to], "\n")
		at = tag.to
	}
	return join(parts)
}
