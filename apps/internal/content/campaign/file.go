package campaign

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/input"
)

const (
	// A folder shows all that were sought.
	problemsShown  = 10
	problemsSought = 100
)

// Kind is what a File describes. Each kind may use those before it.
type Kind uint8

// The kinds.
const (
	KindPartial Kind = iota
	KindFile
	KindSegment
	KindTemplate
	KindCampaign
)

func (k Kind) String() string {
	return [...]string{"partial", "file", "segment", "template", "campaign"}[k]
}

// File is a campaign, or a row that campaigns use, as its file gives it.
type File struct {
	Kind Kind
	Name string
	// Columns has the values for the kind's table, but none for a key that is left out or empty.
	Columns map[string]any

	path     string
	lines    map[string]int
	inFolder bool
	// textBytes is how much text the keys gave.
	textBytes int
}

// problem is a fault in the file. line is 0 for one that has no place.
type problem struct {
	line  int
	cause error
}

func (p problem) Error() string {
	if p.line == 0 {
		return p.cause.Error()
	}
	return fmt.Sprintf("line %d: %s", p.line, p.cause)
}

func (p problem) Unwrap() error { return p.cause }

// Read reads and checks a campaign's file. Its error has a line for each fault.
func Read(files *input.Files, path string) (*File, error) {
	content, err := files.Open(path, rawBytes(maxFileBytes))
	if err != nil {
		return nil, err
	}
	f := &File{Kind: KindCampaign, path: path}
	if err := f.readYAML(files, content); err != nil {
		return nil, err
	}
	return f, nil
}

// readYAML keeps what it could read of a file with faults, so that the name is known.
func (f *File) readYAML(files *input.Files, content io.Reader) error {
	source, err := readText(content, maxFileBytes)
	if errors.Is(err, errTooLarge) {
		err = fmt.Errorf("%w; move long texts to files beside it, with keys such as html_body_file", err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	top, err := parseYAML(source, f.Kind)
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	r := &reader{files: files, folder: filepath.Dir(f.path), room: maxTotalBytes, aliased: aliasedNodes(top)}
	keys := map[Kind]keySet{KindCampaign: campaignKeys, KindTemplate: templateKeys, KindSegment: segmentKeys}[f.Kind]
	f.Columns, f.lines = r.mapping(top, keys)
	f.textBytes = maxTotalBytes - r.room
	if name, given := f.Columns["name"].(string); given {
		f.Name = name
	} else if f.Name != "" {
		f.Columns["name"] = f.Name
	}
	// A key that was refused would only be reported again as missing.
	if len(r.problems) == 0 {
		r.checkWhole(f)
	}
	return f.report(r.problems)
}

// checkWhole judges the keys that depend on each other.
func (r *reader) checkWhole(f *File) {
	if f.Name == "" {
		r.refuse(f.lines["name"], errors.New("name is missing; add one, such as name: new-terms"))
	}
	if f.Columns["topic"] == nil && f.Kind == KindCampaign {
		r.refuse(f.lines["topic"], errors.New("topic is missing; add what people can unsubscribe from, such as topic: news, or service for a notice"))
	}
	if f.Columns["audience_sql"] == nil && f.Kind == KindSegment {
		r.refuse(f.lines["audience_sql"], errors.New("audience_sql is missing; add a SELECT whose first column is the user ID"))
	}
	var zone *time.Location
	if name, ok := f.Columns["timezone"].(string); ok {
		zone, _ = time.LoadLocation(name) // its key has checked it
	}
	if spec, ok := f.Columns["cron"].(string); ok {
		r.refuse(f.lines["cron"], checkCron(spec, zone))
	}
	for _, key := range []string{"send_at", "expires_at"} {
		if text, ok := f.Columns[key].(string); ok {
			at, err := parseTime(text, zone)
			f.Columns[key] = at.UTC()
			if err != nil {
				r.refuse(f.lines[key], fmt.Errorf("%s %.60q %w", key, text, err))
			}
		}
	}
	for _, key := range []string{"tags", "headers"} {
		if value, given := f.Columns[key]; given {
			r.refuse(f.lines[key], checkContent(map[string]any{key: value}))
		}
	}
	start, starts := f.Columns["send_at"].(time.Time)
	if end, ends := f.Columns["expires_at"].(time.Time); len(r.problems) == 0 && starts && ends && !end.After(start) {
		r.refuse(f.lines["expires_at"], errors.New("expires_at is not after send_at, so everyone would be skipped; move one of them"))
	}
	for _, key := range []string{"variants", "translations", "source"} {
		if len(r.problems) == 0 && f.Columns[key] != nil {
			r.refuse(f.lines[key], checkContent(f.Columns))
		}
	}
}

// checkContent compiles columns as a run will, but for the partials and files that they name.
func checkContent(columns map[string]any) error {
	var content message.Content
	encoded, err := json.Marshal(columns)
	if err == nil {
		err = json.Unmarshal(encoded, &content)
	}
	content.NotAtHand = true
	if columns["template"] != nil {
		content.Source = "" // the body that shows the digest is in the database
	}
	if err == nil {
		_, err = message.CompileVariants(content.WithSampleDigest())
	}
	return err
}

func (f *File) report(problems []problem) error {
	slices.SortStableFunc(problems, func(a, b problem) int { return a.line - b.line })
	shown := problemsShown
	if f.inFolder {
		shown = len(problems)
	}
	var prefix string
	if f.path != "" { // a draft has none
		prefix = f.path + ": "
	}
	var errs []error
	for _, p := range problems[:min(len(problems), shown)] {
		errs = append(errs, fmt.Errorf("%s%w", prefix, p))
	}
	if more := len(problems) - shown; more > 0 {
		errs = append(errs, fmt.Errorf("%sand %d more", prefix, more))
	}
	return errors.Join(errs...)
}

func keyWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r != '_' && (r < 'a' || r > 'z') })
}

// BlameContent gives an error of [Definition.Compile] the line of the first key that it speaks of.
func (f *File) BlameContent(cause error) error {
	for _, word := range keyWords(cause.Error()) {
		for _, key := range []string{word, word + "s"} {
			// The word name is more often just a word.
			if key != "name" && f.Columns[key] != nil {
				return f.report([]problem{{f.lines[key], cause}})
			}
		}
	}
	return f.report([]problem{{f.lines["template"], cause}})
}

// Blame gives a rule of the table the lines of the keys that it speaks of.
func (f *File) Blame(rule string) error {
	words := keyWords(strings.Replace(rule, "the bodies", "text_body html_body", 1))
	if len(words) > 0 && f.Columns[words[0]] != nil {
		return f.report([]problem{{f.lines[words[0]], errors.New(rule)}})
	}
	var places []string
	for _, word := range words {
		if f.Columns[word] != nil && f.lines[word] > 0 {
			places = append(places, fmt.Sprintf("%s is on line %d", word, f.lines[word]))
		}
	}
	if len(places) > 0 {
		rule += " (" + strings.Join(places, ", ") + ")"
	}
	return f.report([]problem{{0, errors.New(rule)}})
}
