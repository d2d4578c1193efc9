package page

import (
	"cmp"
	"strings"
)

// A feed is an RSS or Atom document that is being read.
type feed struct {
	*builder
	xmlReader
	refOfID map[string]string // "" once entries with different links have shared the ID
}

// parseFeed passes the root element to read, which must consume it.
func parseFeed(s *source, read func(f *feed, root *element) error) (*Document, error) {
	f := &feed{builder: newBuilder(Feed), xmlReader: newXMLReader(s), refOfID: map[string]string{}}
	root, err := f.root()
	if err != nil {
		return nil, err
	}
	if err := read(f, root); err != nil {
		return nil, err
	}
	for _, link := range f.Links {
		if f.refOfID[link.Entry.ID] == "" {
			link.Entry.ID = ""
		}
	}
	return f.finish(), nil
}

func (f *feed) addEntry(ref string, entry Entry) {
	if ref = cleanRef(ref); ref == "" {
		return
	}
	entry.ID = strings.Clone(cleanRef(entry.ID))
	if earlier, known := f.refOfID[entry.ID]; known && earlier != ref {
		f.refOfID[entry.ID] = ""
	} else if entry.ID != "" && len(f.refOfID) < 2*mostLinks {
		f.refOfID[entry.ID] = ref
	}
	f.add(ref, &entry)
}

// fill consumes e, and stores what convert makes of its text unless an earlier element has filled the field.
func (f *feed) fill(field *string, e *element, convert func(text string) string) error {
	text, err := f.text(e)
	*field = cmp.Or(*field, convert(text))
	return err
}
