package campaign

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

const maxNames = 100

// trimmed reads a value without the space around it. convert is not given an empty one.
func trimmed(convert func(r *reader, text string) (any, error)) valueReader {
	return func(r *reader, node *yaml.Node) (any, error) {
		text, err := r.scalar(node)
		text = strings.TrimSpace(text)
		if err != nil || text == "" {
			return nil, err
		}
		return convert(r, text)
	}
}

var oneLine = trimmed(func(_ *reader, text string) (any, error) { return text, nil })

func longText(r *reader, node *yaml.Node) (any, error) {
	text, err := r.scalar(node)
	if err != nil || strings.TrimSpace(text) == "" {
		return nil, err
	}
	return text, nil
}

var textFile = trimmed(func(r *reader, name string) (any, error) {
	text, err := readBeside(r.files, r.folder, name)
	if err != nil {
		return nil, fmt.Errorf("%.200q: %w", name, err)
	}
	return text, nil
})

var boolean = trimmed(func(_ *reader, text string) (any, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return nil, fmt.Errorf("must be true or false, not %.60q", text)
})

// A leading zero is octal to some readers of YAML and decimal to others.
var wholeNumber = lazyregexp.New(`^[-+]?(0|[1-9]\d*(_\d+)*)$`)

func integer(bits int) valueReader {
	return trimmed(func(_ *reader, text string) (any, error) {
		if !wholeNumber.MatchString(text) {
			return nil, fmt.Errorf("must be a whole number, such as 10 or 2_000_000, not %.60q", text)
		}
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, bits)
		if err != nil {
			return nil, fmt.Errorf("%.60s has too many digits; use a smaller number", text)
		}
		return n, nil
	})
}

var sendingPace = trimmed(func(_ *reader, text string) (any, error) {
	_, err := pace.Parse(fmt.Sprintf("%.60s", text))
	return text, err
})

var quietHours = trimmed(func(_ *reader, text string) (any, error) {
	if _, err := ParseQuietHours(text, "UTC"); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "quiet_hours "))
	}
	return text, nil
})

var percent = trimmed(func(_ *reader, text string) (any, error) {
	number, err := strconv.ParseFloat(strings.TrimRight(text, " %"), 64)
	if err != nil || math.IsNaN(number) || number < 0 || number > 100 {
		return nil, fmt.Errorf("must be a percentage from 0 to 100, such as 0.3, not %.60q", text)
	}
	return number, nil
})

// PostgreSQL judges the rest, but would take a bare 30 as seconds.
var interval = trimmed(func(_ *reader, text string) (any, error) {
	if !strings.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || r == ':' }) {
		return nil, fmt.Errorf("%.60q has no unit; write one, such as 30 days or 12 hours", text)
	}
	return text, nil
})

func names(r *reader, node *yaml.Node) (any, error) {
	if isNull(node) || node.Kind == yaml.SequenceNode && len(node.Content) == 0 {
		return nil, nil
	}
	notNames := fmt.Errorf("must be a list of up to %d columns, such as [name, plan]", maxNames)
	if node.Kind != yaml.SequenceNode || len(node.Content) > maxNames {
		return nil, notNames
	}
	var list []string
	for _, item := range node.Content {
		name, _ := r.scalar(resolved(item)) // empty on an error
		name = strings.TrimSpace(name)
		if name == "" || len(name) > 200 {
			return nil, notNames
		}
		list = append(list, name)
	}
	return list, nil
}

// Names are composed, as they are when a folder is read, since macOS may spell an accent as a character of its own.
var partName = trimmed(func(_ *reader, text string) (any, error) { return norm.NFC.String(text), nil })

func fileNames(r *reader, node *yaml.Node) (any, error) {
	value, err := names(r, node)
	if err != nil {
		return nil, errors.New("must be a list of files' names, such as [terms.pdf]")
	}
	list, _ := value.([]string)
	for i, name := range list {
		list[i] = norm.NFC.String(name)
	}
	return value, nil
}

func accounts(r *reader, node *yaml.Node) (any, error) {
	value, err := names(r, node)
	if err != nil {
		return nil, errors.New("must be a list of accounts in order of preference, such as [default, backup]")
	}
	return value, nil
}

func tags(r *reader, node *yaml.Node) (any, error) {
	value, err := names(r, node)
	if err != nil {
		return nil, errors.New("must be a list of short texts, such as [newsletter, spring]")
	}
	return value, nil
}

// pairs reads names with a text each.
func pairs(example string) valueReader {
	return func(r *reader, node *yaml.Node) (any, error) {
		if isNull(node) {
			return nil, nil
		}
		notPairs := fmt.Errorf("must have up to %d names indented under it, each once and with a text, such as: %s", maxNames, example)
		if node.Kind != yaml.MappingNode || len(node.Content) > 2*maxNames {
			return nil, notPairs
		}
		fields := map[string]string{}
		for pair := range slices.Chunk(node.Content, 2) {
			name, badName := r.scalar(resolved(pair[0]))
			text, badText := r.scalar(resolved(pair[1]))
			if _, twice := fields[name]; twice || name == "" || badName != nil {
				return nil, notPairs
			} else if badText != nil {
				return nil, fmt.Errorf("%.60q %w", name, badText)
			}
			fields[name] = text
		}
		return fields, nil
	}
}
