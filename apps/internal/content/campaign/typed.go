package campaign

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
)

// ParseValue reads a column's single value as a file would give it. An empty text gives the column's default.
func ParseValue(column, text string) (any, error) {
	i := slices.IndexFunc(Columns, func(c Column) bool { return c.Name == column })
	if i < 0 {
		return nil, fmt.Errorf("%.60q is no column", column)
	}
	value, err := Columns[i].read(&reader{}, &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text})
	if err != nil {
		return nil, fmt.Errorf("%s %w", column, err)
	} else if value == nil {
		return Columns[i].Default, nil
	}
	return value, nil
}

// ParseTime reads a time as a file would give it, in a named zone.
func ParseTime(text, zoneName string) (time.Time, error) {
	zone := FindZone(zoneName)
	if zone == nil {
		return time.Time{}, fmt.Errorf("the time zone %.60q is unknown; use an IANA name, such as UTC or Asia/Seoul", zoneName)
	}
	at, err := parseTime(text, zone)
	if err != nil {
		return at, fmt.Errorf("the time %.60q %w", text, err)
	}
	return at, nil
}

// FileName is that of the file without its folders, or empty for a row that came from none.
func (f *File) FileName() string {
	if f.path == "" {
		return ""
	}
	return filepath.Base(f.path)
}
