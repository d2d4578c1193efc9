package sheet

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

const (
	// archive/zip holds the whole directory in memory.
	maxDirectoryBytes = 2 << 20
	// What describes a workbook is held in memory too, unlike its rows and strings.
	maxDescriptionBytes = 32 << 20
)

// workbook is an XLSX file, as in ECMA-376 part 1, section 18.
type workbook struct {
	parts    map[string]*zip.File
	sheets   []worksheet
	strings  *sharedStrings
	formats  []numberFormat
	from1904 bool
}

type worksheet struct{ name, part string }

func (r *Reader) openWorkbook(content *io.SectionReader, options Options) error {
	book := &workbook{strings: &sharedStrings{}}
	r.closers = append(r.closers, book.strings)
	if err := book.unzip(content); err != nil {
		return err
	}
	if err := book.describe(); err != nil {
		return err
	}
	var chosen worksheet
	best := -1
	for _, sheet := range book.sheets {
		rows, err := book.rows(sheet)
		if err != nil {
			return err
		}
		this, err := options.judge(rows)
		_ = rows.Close() // it was only read
		// A sheet that is not the table may break the limits; the chosen one's error comes again.
		if _, isDamage := errors.AsType[damage](err); isDamage {
			return err
		}
		switch rank := 2*this.evidence + min(this.width, 1); {
		case rank > best:
			chosen, best, r.OtherSheets = sheet, rank, nil
		case rank == best && this.evidence != noEvidence:
			r.OtherSheets = append(r.OtherSheets, sheet.name)
		}
	}
	if best < 0 {
		return errors.New("the workbook has no visible sheet; unhide the one with the list, or " + saveAs)
	}
	rows, err := book.rows(chosen)
	if err != nil {
		return err
	}
	r.rows, r.closers, r.Format = rows, append(r.closers, rows), fmt.Sprintf("sheet %.100q of a workbook", chosen.name)
	return nil
}

// rationed fails once more than a given number of bytes have been read.
type rationed struct {
	io.ReaderAt
	left int64
}

func (r *rationed) ReadAt(p []byte, offset int64) (int, error) {
	if r.left -= int64(len(p)); r.left < 0 {
		return 0, errors.New("it has too many parts")
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func (w *workbook) unzip(content *io.SectionReader) error {
	file := &rationed{content, maxDirectoryBytes}
	archive, err := zip.NewReader(file, content.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return damage{err}
	}
	// Enough to sample every part and read it again, unless parts overlap.
	file.left = 4 * MaxFileBytes
	// The sizes can be trusted, because archive/zip fails a part that outgrows its own.
	room := uint64(MaxFileBytes)
	w.parts = map[string]*zip.File{}
	for _, part := range archive.File {
		if part.UncompressedSize64 > room {
			return tooLarge("unzipped, the file is")
		}
		room -= part.UncompressedSize64
		w.parts[partName("", part.Name)] = part
	}
	switch {
	case w.parts["xl/workbook.bin"] != nil:
		return notATable("a binary .xlsb workbook", saveAs)
	case w.parts["content.xml"] != nil:
		return notATable("an OpenDocument file", saveAs)
	case w.parts["index/document.iwa"] != nil:
		return notATable("a Numbers or Pages document", saveAs)
	case w.parts["word/document.xml"] != nil:
		return notATable("a Word document", "paste the table into a spreadsheet, and save that as .xlsx")
	case w.parts["_rels/.rels"] == nil:
		return notATable("a zip archive", unpack)
	}
	return nil
}

func partName(folder, target string) string {
	if target = strings.ReplaceAll(target, `\`, "/"); strings.HasPrefix(target, "/") {
		folder = ""
	}
	return strings.ToLower(strings.TrimPrefix(path.Join(folder, target), "/"))
}

// links returns the parts that a part refers to, by the link's ID and by its kind.
func (w *workbook) links(from string) (byID, byKind map[string]string, err error) {
	folder, name := path.Split(from)
	byID, byKind = map[string]string{}, map[string]string{}
	err = w.eachTag(folder+"_rels/"+name+".rels", func(t tag) {
		if target := partName(folder, t.attribute("Target")); t.opens("Relationship") && w.parts[target] != nil {
			byID[t.attribute("Id")], byKind[path.Base(t.attribute("Type"))] = target, target
		}
	})
	return byID, byKind, err
}

func (w *workbook) describe() error {
	_, top, err := w.links("")
	if err != nil {
		return err
	}
	main := cmp.Or(top["officeDocument"], "xl/workbook.xml")
	byID, byKind, err := w.links(main)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	err = w.eachTag(main, func(t tag) {
		switch part := byID[t.attribute("id")]; {
		case t.opens("workbookPr"):
			w.from1904 = w.from1904 || t.isTrue("date1904")
		case t.opens("sheet") && !listed[part] && cmp.Or(t.attribute("state"), "visible") == "visible":
			w.sheets, listed[part] = append(w.sheets, worksheet{t.attribute("name"), part}), true
		}
	})
	if part := byKind["styles"]; err == nil && part != "" {
		err = w.readFormats(part)
	}
	if part := byKind["sharedStrings"]; err == nil && part != "" {
		err = w.readStrings(part)
	}
	return err
}

// eachTag reads a part that describes the workbook.
func (w *workbook) eachTag(name string, do func(tag)) error {
	if file := w.parts[name]; file != nil && file.UncompressedSize64 > maxDescriptionBytes {
		return damage{fmt.Errorf("%.100q is over %d MiB", name, maxDescriptionBytes>>20)}
	}
	part, err := w.open(name)
	if err != nil {
		return err
	}
	defer func() { _ = part.Close() }()
	for {
		t, err := part.nextTag()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		do(t)
	}
}

// damage is a workbook's departure from the standard.
type damage struct{ cause error }

func (d damage) Error() string {
	return fmt.Sprintf("the workbook is damaged or cut short (%.200v); download it again, or %s", d.cause, saveAs)
}
