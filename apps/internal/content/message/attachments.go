package message

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"mime"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/spelling"
)

const (
	// MostAttached bounds the files of one email. In base64 they stay under the 10 MiB that many mail servers take.
	MostAttached = 7 << 20
	// A sender holds the files of every language at once. drumbeat.with_parts has this number too.
	mostInAllLanguages = 2 * MostAttached
)

// Attachment is a file that goes with an email.
type Attachment struct {
	Name string
	File
	// Inline means that the HTML shows it, as cid:Name.
	Inline bool
}

var (
	plainID = lazyregexp.New(`^[\w-]+(\.[\w-]+)*$`)
	ending  = lazyregexp.New(`\.\w{1,8}$`)
)

// ContentID is what an inline file goes by in the mail. That is its name, if a header, a URL and every provider can hold it as it is.
func (a Attachment) ContentID() string {
	const longest = 76 // SES takes 78
	if len(a.Name) <= longest && plainID.MatchString(a.Name) {
		return a.Name
	}
	sum := sha256.Sum256([]byte(a.Name))
	return fmt.Sprintf("inline-%x%s", sum[:8], ending.FindString(a.Name))
}

// attachmentsFor returns the files that are listed, and then the others that one language's HTML shows.
func (c Content) attachmentsFor(html string) ([]Attachment, error) {
	if c.Channel != "" && c.Channel != channel.Email {
		if len(c.Attachments) > 0 {
			return nil, fmt.Errorf("%s has no attachments; link to the file in text_body", c.Channel)
		}
		return nil, nil
	}
	// macOS spells a name with its accents and Hangul taken apart.
	files := map[string]File{}
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		files[norm.NFC.String(name)] = c.Files[name]
	}
	has := func(name string) bool { _, found := files[name]; return found }
	var all []Attachment
	add := func(name string) *Attachment {
		i := slices.IndexFunc(all, func(a Attachment) bool { return a.Name == name })
		if i < 0 {
			i, all = len(all), append(all, Attachment{Name: name, File: files[name]})
		}
		return &all[i]
	}
	for _, typed := range c.Attachments {
		if name := norm.NFC.String(typed); has(name) {
			add(name)
		} else if !c.NotAtHand {
			return nil, fmt.Errorf("attachments has %.200q, which is not in drumbeat.files; add the file, or take its name out%s",
				typed, spelling.Suggestion(name, append(slices.Sorted(maps.Keys(files)), c.OtherFiles...)))
		}
	}
	if len(files) > 0 {
		for ref := range imageRefs(html) {
			if name, _ := ref.resolve(has); name != "" {
				add(name).Inline = true
			}
		}
	}
	for i := range all {
		if err := all[i].checkType(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// checkType leaves the type ready for a header.
func (a *Attachment) checkType() error {
	kind, parameters, err := mime.ParseMediaType(a.ContentType)
	if err != nil || !strings.Contains(kind, "/") {
		return fmt.Errorf("file %q has the content_type %.200q; give a media type, such as application/pdf", a.Name, a.ContentType)
	}
	a.ContentType = mime.FormatMediaType(kind, parameters)
	if strings.HasPrefix(kind, "multipart/") || strings.HasPrefix(kind, "message/") {
		a.ContentType = "application/octet-stream" // RFC 2045 section 6.4 lets neither be in base64
	}
	return nil
}

// settleAttachments takes from each language the listed images that only others show, and holds what is left to the limits.
func (m *Message) settleAttachments() error {
	shown, sizes := map[string]bool{}, map[string]int{}
	for _, language := range m.Languages() {
		for _, a := range language.Attachments {
			shown[a.Name], sizes[a.Name] = shown[a.Name] || a.Inline, a.size()
		}
	}
	leftOut := false
	for _, language := range m.Languages() {
		language.Attachments = slices.DeleteFunc(language.Attachments, func(a Attachment) bool { return shown[a.Name] && !a.Inline })
		if bytes := language.AttachedBytes(); bytes > MostAttached {
			largest := slices.MaxFunc(language.Attachments, func(a, b Attachment) int { return a.size() - b.size() })
			return fmt.Errorf("%sattachments and inline images come to %s, and the limit is %d MiB; make %q (%s) smaller, or link to it",
				translationPrefix(language.Locale), inMiB(bytes), MostAttached>>20, largest.Name, inMiB(largest.size()))
		}
		leftOut = leftOut || slices.ContainsFunc(language.Attachments, func(a Attachment) bool { return a.BytesLeftOut > 0 })
	}
	total := 0
	for _, size := range sizes {
		total += size
	}
	if total > mostInAllLanguages || leftOut {
		return fmt.Errorf("the files that all the languages name come to more than %d MiB; make some smaller, or link to them", mostInAllLanguages>>20)
	}
	return nil
}

func (f File) size() int { return len(f.Content) + f.BytesLeftOut }

// inMiB rounds up, so that a size just over a limit does not read as the limit.
func inMiB(bytes int) string {
	return fmt.Sprintf("%.2f MiB", float64((bytes*100+1<<20-1)>>20)/100)
}
