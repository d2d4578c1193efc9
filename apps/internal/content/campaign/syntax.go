package campaign

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// parseYAML returns the mapping that is the file's one document.
func parseYAML(source string, kind Kind) (*yaml.Node, error) {
	documents, err := decode(source)
	switch {
	case err != nil:
		return nil, syntaxProblem(source, err)
	case len(documents) == 0:
		return nil, errors.New("the file is empty; write a key and its value on each line, such as name: new-terms")
	case len(documents) > 1:
		return nil, problem{documents[1].Line, fmt.Errorf("a second document starts here; give each %s a file of its own", kind)}
	case documents[0].Kind != yaml.MappingNode:
		return nil, problem{documents[0].Line, fmt.Errorf("this is not one %s; write a key and its value on each line, such as name: new-terms", kind)}
	}
	return documents[0], nil
}

// decode returns the documents that are not empty.
func decode(source string) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(source)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, slices.DeleteFunc(document.Content, isNull)...)
	}
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

var (
	libraryPrefix   = lazyregexp.New(`^yaml: (line \d+: )?`)
	keyWithoutSpace = lazyregexp.New(`^ *([a-z_]+):(\S)`)
)

// syntaxProblem finds the line as the shortest start of the file that fails in the
// same way, because the library gives none, or that of the enclosing mapping.
func syntaxProblem(source string, cause error) problem {
	lines := slices.Collect(strings.Lines(source))
	at := sort.Search(len(lines)-1, func(i int) bool {
		_, err := decode(strings.Join(lines[:i+1], ""))
		return err != nil && err.Error() == cause.Error()
	})
	// The parser takes such a line as text, and so fails only on the next.
	for i := max(at-1, 0); i <= at; i++ {
		if key := keyWithoutSpace.FindStringSubmatch(lines[i]); key != nil && campaignKeys[key[1]] != nil {
			return problem{i + 1, fmt.Errorf("%s: is followed by %+q; type an ordinary space after the colon", key[1], key[2])}
		}
	}
	words := libraryPrefix.ReplaceAllString(cause.Error(), "")
	fix := "check the indentation and the quotes, and put quotes around a value that holds a colon or starts with a symbol such as {, [, * or @"
	switch indent := lines[at][:len(lines[at])-len(strings.TrimLeft(lines[at], " \t\u00A0"))]; {
	case strings.Contains(indent, "\t"):
		words, fix = "it is indented with a tab", "indent with spaces"
	case strings.Contains(indent, "\u00A0"):
		words, fix = "it is indented with no-break spaces, as pasted text can be", "retype the spaces"
	case strings.HasPrefix(lines[at], "```"):
		words, fix = "it is a Markdown fence", "remove both fences"
	case strings.Contains(words, "control characters"):
		fix = "retype the line"
	}
	return problem{at + 1, fmt.Errorf("cannot be read as YAML (%.200s); %s", words, fix)}
}

// aliasedNodes returns the nodes whose anchor is used.
func aliasedNodes(top *yaml.Node) map[*yaml.Node]bool {
	aliased := map[*yaml.Node]bool{}
	for queue := []*yaml.Node{top}; len(queue) > 0; queue = append(queue[1:], queue[0].Content...) {
		if target := queue[0].Alias; target != nil {
			aliased[target] = true
		}
	}
	return aliased
}

// scalar returns a value as it was typed, so that 007 and no stay text. It
// refuses one of which YAML has silently taken a part for its own syntax.
func (r *reader) scalar(node *yaml.Node) (string, error) {
	switch {
	case node.Kind == yaml.MappingNode && node.Style == yaml.FlowStyle:
		return "", errors.New("must be one value, but YAML takes { as the start of a mapping; put the value in quotes")
	case node.Kind == yaml.SequenceNode && node.Style == yaml.FlowStyle:
		return "", errors.New("must be one value, but YAML takes [ as the start of a list; put the value in quotes")
	case node.Kind != yaml.ScalarNode:
		return "", errors.New("must be one value, not a list or more keys; for a text of several lines, write | after the colon")
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!"), node.Tag == "!!binary":
		return "", fmt.Errorf("starts with %.40s, which YAML takes as a tag; put the value in quotes", node.Tag)
	case node.Anchor != "" && !r.aliased[node]:
		return "", fmt.Errorf("starts with &%.40s, which YAML takes as an anchor; put the value in quotes", node.Anchor)
	case node.Style == 0 && len(node.LineComment) > 1 && !strings.ContainsAny(node.LineComment[1:2], " \t#"):
		return "", fmt.Errorf("would lose %.40q, which YAML takes as a comment; put the value in quotes, or a space after the #", node.LineComment)
	case strings.Contains(node.Value, "\x00"):
		return "", errors.New(`has a zero byte; remove it`)
	case isNull(node):
		return "", nil
	}
	return node.Value, nil
}
