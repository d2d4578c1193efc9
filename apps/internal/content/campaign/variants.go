package campaign

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// MostVariants is how many a campaign may have.
const MostVariants = 10

// The form that drumbeat.are_variants asks for.
var variantForm = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)

// IsVariantName reports whether a variant may be so named.
func IsVariantName(name string) bool {
	return variantForm.MatchString(name) && !strings.EqualFold(name, message.Holdout)
}

func variants(r *reader, node *yaml.Node) (any, error) {
	if isNull(node) {
		return nil, nil
	}
	if node.Kind != yaml.MappingNode || len(node.Content) == 0 || len(node.Content) > 2*MostVariants {
		return nil, fmt.Errorf("must have up to %d names indented under it, such as a and b", MostVariants)
	}
	byName, lines := map[string]any{}, map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		name, line, content := resolved(pair[0]).Value, pair[0].Line, resolved(pair[1])
		switch {
		case !IsVariantName(name):
			r.refuse(line, fmt.Errorf("%.60q cannot name a variant; use up to 40 letters, digits, - and _, and not the word holdout", name))
		case lines[name] > 0:
			r.refuse(line, fmt.Errorf("variant %s is already on line %d; keep one", name, lines[name]))
		case isNull(content): // the content as it is
			lines[name], byName[name] = line, map[string]any{}
		case content.Kind != yaml.MappingNode:
			r.refuse(line, fmt.Errorf("variant %s must have keys indented under it, such as subject and html_body_file", name))
		default:
			lines[name] = line
			byName[name], _ = r.mapping(content, variantKeys)
		}
	}
	return byName, nil
}
