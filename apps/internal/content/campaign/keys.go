package campaign

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	fileSuffix = "_file"
	maxLocales = 500
)

// keySet says how to read each key of a mapping. A nil value means that the key is empty.
type keySet map[string]func(r *reader, node *yaml.Node) (any, error)

var translationKeys = keySet{
	"from_address": oneLine, "reply_to": oneLine, "subject": oneLine, "provider_template": oneLine,
	"text_body": longText, "text_body_file": textFile, "html_body": longText, "html_body_file": textFile,
}

var campaignKeys = withTranslationKeys(keySet{
	"name": oneLine, "topic": oneLine, "channel": oneLine, "enabled": boolean,
	"audience_sql": longText, "audience_sql_file": textFile, "list": oneLine, "only_if": longText,
	"template": oneLine, "provider_variables": names, "translations": translations,
	"send_at": oneLine, "expires_at": oneLine, "cron": oneLine, "timezone": timeZone,
	"priority": integer(32), "max_audience": integer(64), "pace": sendingPace, "once_per": interval, "on_unknown": oneLine,
	"quiet_hours": quietHours, "canary": integer(32), "canary_wait": interval, "max_bounce_percent": percent, "max_complaint_percent": percent,
	"track_opens": boolean, "track_clicks": boolean, "data": data,
	"source": oneLine, "needs_approval": boolean, "check_links": boolean, "check_links_every": interval,
})

func withTranslationKeys(keys keySet) keySet {
	maps.Copy(keys, translationKeys)
	return keys
}

// reader turns nodes into columns, and goes on after a fault so as to report the next one too.
type reader struct {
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

func resolved(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}

func (r *reader) mapping(node *yaml.Node, keys keySet) (columns map[string]any, lines map[string]int) {
	columns, lines = map[string]any{}, map[string]int{}
	typed := map[string]string{}
	for pair := range slices.Chunk(node.Content, 2) {
		if r.room < 0 || len(r.problems) > 10*problemsShown {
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
			if r.refuse(line, err); err == nil && value != nil {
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
	if r.room -= len(text); isText && r.room < 0 {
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
var localeForm = regexp.MustCompile(`^[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8})*$`)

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
	if near := nearest(key, known); near != "" {
		return fmt.Errorf("unknown key %.60q; did you mean %s?", key, near)
	}
	return fmt.Errorf("unknown key %.60q; the keys here are %s", key, strings.Join(known, ", "))
}
