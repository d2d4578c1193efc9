package campaign

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gabriel-vasile/mimetype"
	"golang.org/x/text/unicode/norm"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/input"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const (
	// maxAttachmentBytes follows drumbeat.files.
	maxAttachmentBytes = 7 << 20
	// All of a folder is in memory at once, in the admin function too.
	maxFolderBytes = 100 << 20
)

// Folder is what one apply is to write.
type Folder struct {
	// Files are those without a fault, in order of kind and then of name.
	Files []*File
	// Faults each name their file. A folder that has one is not to be applied.
	Faults []error
	// Faulty names the rows that the faults are in, so that what uses them is not blamed too.
	Faulty map[Kind][]string
	// IsOneFile means that a campaign's file was named, and no folder.
	IsOneFile bool
}

// Alone is a Folder of one campaign's file.
func Alone(f *File) *Folder {
	return &Folder{Files: []*File{f}, Faulty: map[Kind][]string{}, IsOneFile: true}
}

// Refuse notes a fault of a file.
func (d *Folder) Refuse(f *File, fault error) {
	d.Faults = append(d.Faults, fault)
	if f.Name != "" {
		d.Faulty[f.Kind] = append(d.Faulty[f.Kind], f.Name)
	}
}

// ReadFileOrFolder is [ReadFolder] or [Read], whichever fits the path.
func ReadFileOrFolder(files *input.Files, path string) (*Folder, error) {
	if files.IsFolder(path) {
		return ReadFolder(files, path)
	}
	f, err := Read(files, path)
	if err != nil {
		return nil, err
	}
	return Alone(f), nil
}

// ReadFolder reads the campaigns, templates, segments, partials and files in a folder, and goes on after a fault.
// It fails only if the folder cannot be listed, has none of them, or is past a limit.
func ReadFolder(files *input.Files, folder string) (*Folder, error) {
	paths, err := files.List(folder, isClutter)
	if err != nil {
		return nil, err
	}
	r := newFolderReader(files, folder)
	var partials []string
	for _, p := range paths {
		top, rest, isBelow := strings.Cut(p, "/")
		place, isDeeper := strings.ToLower(top), strings.Contains(rest, "/")
		switch {
		case !isBelow && slices.Contains([]string{"campaigns", "templates", "segments", "partials", "files"}, place):
			r.refusePath(p, "this is a file or a symbolic link; make it a folder")
		case place == "files" && isDeeper:
			r.refusePath(p, "a file's name cannot have a folder in it; move it up into files")
		case place == "files":
			r.readAttachment(p)
		case yamlWithEnding.MatchString(p):
			r.refusePath(p, "nothing reads this file; end its name with .yaml")
		case !isYAML(p):
			if place == "partials" {
				partials = append(partials, p)
			}
		case !isBelow || place == "campaigns" && !isDeeper:
			r.readYAML(p, &File{Kind: KindCampaign})
		case place == "templates" && !isDeeper:
			r.readYAML(p, &File{Kind: KindTemplate, Name: norm.NFC.String(withoutEnding(rest))})
		case place == "segments" && !isDeeper:
			r.readYAML(p, &File{Kind: KindSegment, Name: norm.NFC.String(withoutEnding(rest))})
		default:
			r.refusePath(p, "nothing reads a YAML file here; put a campaign in the top folder or in campaigns, "+
				"a template in templates, a segment in segments, and anything else in a folder whose name starts with _")
		}
	}
	r.readPartials(partials, len("partials/"), checkPartial)
	if err := r.pastALimit(); err != nil {
		return nil, err
	}
	if len(r.Files)+len(r.Faults) == 0 {
		return nil, fmt.Errorf("%s has nothing to apply; put campaigns' YAML files in it, or the folders campaigns, templates, partials and files", folder)
	}
	sortForWriting(r.Files)
	return &r.Folder, nil
}

// sortForWriting puts each file after those that it may use or follow.
func sortForWriting(files []*File) {
	follows := map[string]string{}
	for _, f := range files {
		if followed, isStep := f.Columns["follows"].(string); isStep {
			follows[f.Name] = followed
		}
	}
	depth := func(f *File) (n int) {
		for name := f.Name; f.Kind == KindCampaign && follows[name] != "" && n <= len(follows); name = follows[name] { // a cycle is the table's to refuse
			n++
		}
		return n
	}
	slices.SortFunc(files, func(a, b *File) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(depth(a), depth(b)), cmp.Compare(a.Name, b.Name))
	})
}

var (
	// What editors, merges, Office and file managers leave behind.
	clutter = lazyregexp.New(`(?i)^(\.|~\$|#.*#$|(thumbs\.db|desktop\.ini|icon\r)$)|(~|\.(bak|orig|rej|swp|tmp)|:zone\.identifier)$`)
	// Notepad and TextEdit add an ending of their own.
	yamlWithEnding = lazyregexp.New(`(?i)\.ya?ml\.(txt|rtf)$`)
)

func isClutter(name string, isFolder bool) bool {
	return clutter.MatchString(name) || isFolder && (name[0] == '_' || name == "node_modules")
}

func isYAML(name string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(name)))
}

func withoutEnding(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

// folderReader takes paths as a listing gives them.
type folderReader struct {
	Folder
	files  *input.Files
	folder string
	room   int
	// taken has the file that gave each name first.
	taken map[rowName]string
}

type rowName struct {
	kind Kind
	name string
}

func newFolderReader(files *input.Files, folder string) *folderReader {
	return &folderReader{Folder{Faulty: map[Kind][]string{}}, files, folder, maxFolderBytes, map[rowName]string{}}
}

// shown is a path as a person can open it.
func (r *folderReader) shown(p string) string { return filepath.Join(r.folder, filepath.FromSlash(p)) }

func (r *folderReader) refusePath(p, why string) {
	r.Faults = append(r.Faults, fmt.Errorf("%s: %s", r.shown(p), why))
}

func (r *folderReader) open(p string) (*io.SectionReader, error) {
	if !utf8.ValidString(p) {
		return nil, errors.New("its name is not UTF-8; rename it")
	}
	return r.files.OpenIn(r.folder, filepath.FromSlash(p))
}

// pastALimit keeps files that are too large from being sent to the admin function, only to be refused there.
func (r *folderReader) pastALimit() error {
	faults := errors.Join(r.Faults...)
	if r.room < 0 {
		return errors.Join(faults, fmt.Errorf("%s is over the limit of %d MiB in all; apply it as several folders", r.folder, maxFolderBytes>>20))
	} else if errors.Is(faults, errTooLarge) {
		return faults
	}
	return nil
}

// add takes a file, unless it has a fault or another has its name.
func (r *folderReader) add(f *File, fault error) {
	name := rowName{f.Kind, f.Name}
	if first, taken := r.taken[name]; taken && f.Name != "" {
		fault = errors.Join(fault, f.report([]problem{{f.lines["name"], fmt.Errorf("the %s %.200q is also in %s; rename or remove one", f.Kind, f.Name, first)}}))
	} else {
		r.taken[name] = f.path
	}
	if fault != nil {
		r.Refuse(f, fault)
	} else {
		r.Files = append(r.Files, f)
	}
}

func (r *folderReader) readYAML(p string, f *File) {
	if r.room < 0 {
		return
	}
	f.path, f.inFolder = r.shown(p), true
	content, err := r.open(p)
	if err != nil {
		r.add(f, fmt.Errorf("%s: %w", f.path, err))
		return
	}
	r.add(f, f.readYAML(r.files, content))
	r.room -= f.textBytes
}

func (r *folderReader) readAttachment(p string) {
	if r.room < 0 {
		return
	}
	f := &File{Kind: KindFile, Name: norm.NFC.String(path.Base(p)), path: r.shown(p)}
	content, err := r.attachmentBytes(p)
	if err != nil {
		r.add(f, fmt.Errorf("%s: %w", f.path, err))
		return
	}
	r.room -= len(content)
	// Package mime would ask the machine's own tables, which differ between a laptop, CI and the admin function.
	f.Columns = map[string]any{"name": f.Name, "content_type": mimetype.Detect(content).String(), "content": content}
	r.add(f, nil)
}

func (r *folderReader) attachmentBytes(p string) ([]byte, error) {
	file, err := r.open(p)
	switch {
	case err != nil:
		return nil, err
	case file.Size() == 0:
		return nil, errors.New("the file is empty; save it again, or remove it")
	case file.Size() > maxAttachmentBytes:
		return nil, fmt.Errorf("%w of %d MiB; make it smaller, or link to it", errTooLarge, maxAttachmentBytes>>20)
	}
	content := make([]byte, file.Size())
	if _, err := io.ReadFull(file, content); err != nil {
		return nil, err
	}
	if bytes.HasPrefix(content, []byte("version https://git-lfs.github.com/spec/")) {
		return nil, errors.New("this is only Git LFS's pointer to the file; run: git lfs pull")
	}
	return content, nil
}
