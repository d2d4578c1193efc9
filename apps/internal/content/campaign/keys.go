package campaign

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/input"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/spelling"
)

const (
	fileSuffix = "_file"
	maxLocales = 500
)

// valueReader reads one key of a file. A nil value means that the key is empty.
type valueReader func(r *reader, node *yaml.Node) (any, error)

// keySet says how to read each key of a mapping.
type keySet map[string]valueReader

// The keys of a campaign, of a template, of one translation and of one variant. They are set in init, since reading translations needs them.
var campaignKeys, templateKeys, translationKeys, variantKeys = keySet{}, keySet{}, keySet{}, keySet{}

var segmentKeys = keySet{"name": oneLine, "description": oneLine, "audience_sql": longText, "audience_sql" + fileSuffix: textFile}

func init() {
	for _, column := range Columns {
		keys := keySet{column.Name: column.read}
		if column.inFile {
			keys[column.Name+fileSuffix] = textFile
		}
		maps.Copy(campaignKeys, keys)
		if column.InTemplate {
			maps.Copy(templateKeys, keys)
		}
		if column.translated {
			maps.Copy(translationKeys, keys)
		}
		if column.translated || column.Name == "translations" || column.Name == "data" {
			maps.Copy(variantKeys, keys)
		}
	}
}

// reader turns nodes into columns, and goes on after a fault so as to report the next one too.
type reader struct {
	files  *input.Files
	folder string
	// room is how much more text may be read, since an alias or a file can be used many times.
	room     int
	aliased  map[*yaml.Node]bool
	problems []problem
}

// refuse does nothing with a nil cause.
func (r *reader) refuse(line int, cause error) {
	if cause != nil {
		r.problems = append(r.problems, problem{line, cause})
	}
}

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func (r *reader) mapping(node *yaml.Node, keys keySet) (columns map[string]any, lines map[string]int) {
	columns, lines = map[string]any{}, map[string]int{}
	typed := map[string]string{}
	for pair := range slices.Chunk(node.Content, 2) {
		if r.room < 0 || len(r.problems) > problemsSought {
			break
		}
		key, line := resolved(pair[0]).Value, pair[0].Line
		column := strings.TrimSuffix(key, fileSuffix)
		switch {
		case keys[key] == nil:
			r.refuse(line, unknownKey(key, keys))
		case typed[column] == key:
			r.refuse(line, fmt.Errorf("%s is already on line %d; keep one", key, lines[column]))
		case typed[column] != "":
			r.refuse(line, fmt.Errorf("%s gives the same text as %s on line %d; keep one", key, typed[column], lines[column]))
		default:
			typed[column], lines[column] = key, line
			value, err := r.value(key, resolved(pair[1]), keys)
			r.refuse(line, err)
			if err == nil && value != nil {
				columns[column] = value
			}
		}
	}
	return columns, lines
}

func (r *reader) value(key string, node *yaml.Node, keys keySet) (any, error) {
	value, err := keys[key](r, node)
	if err != nil {
		return nil, fmt.Errorf("%s %w", key, err)
	}
	text, isText := value.(string)
	r.room -= len(text)
	if isText && r.room < 0 {
		return nil, fmt.Errorf("%s takes the campaign's texts over the limit of %d MiB in all; shorten them", key, maxTotalBytes>>20)
	}
	if !isText || translationKeys[key] == nil {
		return value, nil
	}
	// Content is checked a key at a time, so that a fault has its line.
	err = checkContent(map[string]any{strings.TrimSuffix(key, fileSuffix): text})
	if err != nil && strings.HasSuffix(key, fileSuffix) {
		err = fmt.Errorf("in %.200s: %w", node.Value, err)
	}
	return value, err
}

// The form that drumbeat.are_translations asks for.
var localeForm = lazyregexp.New(`^[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8})*$`)

func translations(r *reader, node *yaml.Node) (any, error) {
	if isNull(node) {
		return nil, nil
	}
	if node.Kind != yaml.MappingNode || len(node.Content) > 2*maxLocales {
		return nil, fmt.Errorf("must have up to %d locales indented under it, such as ko or pt-BR", maxLocales)
	}
	byLocale, lines := map[string]any{}, map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		locale, line, content := resolved(pair[0]).Value, pair[0].Line, resolved(pair[1])
		normal := strings.ToLower(strings.ReplaceAll(locale, "_", "-"))
		switch {
		case len(locale) > 60 || !localeForm.MatchString(locale):
			r.refuse(line, fmt.Errorf("%.60q is not a locale; under translations, write one such as ko or pt-BR, and indent its keys under that", locale))
		case lines[normal] > 0:
			r.refuse(line, fmt.Errorf("translation %s is already on line %d; keep one", locale, lines[normal]))
		case content.Kind != yaml.MappingNode:
			r.refuse(line, fmt.Errorf("translation %s must have keys indented under it, such as subject and html_body_file", locale))
		default:
			lines[normal] = line
			byLocale[locale], _ = r.mapping(content, translationKeys)
		}
	}
	if len(byLocale) == 0 {
		return nil, nil
	}
	return byLocale, nil
}

func unknownKey(key string, keys keySet) error {
	known := slices.Sorted(maps.Keys(keys))
	near, isSlip := spelling.Nearest(key, known)
	// People also leave a word out, as in from or html_file.
	typed := spelling.Letters(key)
	if i := slices.IndexFunc(known, func(name string) bool {
		return slices.Contains(strings.Split(name, "_"), typed) || spelling.Letters(strings.Replace(name, "body", "", 1)) == typed
	}); i >= 0 && spelling.Letters(near) != typed {
		near, isSlip = known[i], true
	}
	switch {
	case isSlip:
		return fmt.Errorf("unknown key %.60q; did you mean %s?", key, near)
	case near != "":
		return fmt.Errorf("unknown key %.60q; the nearest key here is %s", key, near)
	}
	return fmt.Errorf("unknown key %.60q; remove it", key)
}
