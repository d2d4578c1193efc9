package smtp

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"mime/quotedprintable"
	"net/textproto"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// alternating returns a template of these texts with a variable between each two, and its values.
func alternating(texts []string) (template message.Template, values []string) {
	for i, text := range texts {
		if i%2 == 0 {
			template = append(template, message.Part{Text: text})
		} else {
			template, values = append(template, message.Part{Variable: &message.Variable{Index: len(values)}}), append(values, text)
		}
	}
	return template, values
}

// checkSeams reads a part with the standard library, as a server and then a mail reader would.
func checkSeams(p part, r message.Recipient, whole string) error {
	var sent []byte
	for _, piece := range p.pieces {
		sent = append(sent, piece.bytesFor(r)...)
	}
	for line := range bytes.Lines(sent) {
		text, ended := bytes.CutSuffix(bytes.TrimPrefix(line, []byte(".")), []byte("\r\n"))
		unfit := func(r rune) bool { return r > '~' || r < ' ' && r != '\t' }
		if !ended || len(text) > longestEncodedLine || bytes.ContainsFunc(text, unfit) || len(bytes.TrimRight(text, " \t")) < len(text) {
			return fmt.Errorf("the line %q breaks RFC 2045", line)
		}
	}
	got, err := io.ReadAll(quotedprintable.NewReader(textproto.NewReader(bufio.NewReader(bytes.NewReader(append(sent, finalDot...)))).DotReader()))
	if want := cleanText(whole); err != nil || string(got) != want {
		return fmt.Errorf("%q reads as %q, want %q; error %w", sent, got, want, err)
	}
	return nil
}

var withImage = message.Message{Attachments: []message.Attachment{{Name: "our logo.png", Inline: true}}}

// checkBothKinds takes the author's texts and a person's values in turn.
func checkBothKinds(texts []string) error {
	template, values := alternating(texts)
	r := message.Recipient{Values: values}
	whole := template.Render(r)
	if err := checkSeams(textPart("text/plain", template, beginsCharacter, func(text string) string { return text }), r, whole); err != nil {
		return err
	}
	return checkSeams(textPart("text/html", template, beginsTag, withImage.WithContentIDs), r, withImage.WithContentIDs(whole))
}

// Halves of a line break, a character and a link to an image, and runs that end at each place near a line's end.
var awkward = []string{
	" ", "\t", ".", "..", "\n", "\r", "\r\n", "\r\n.\r\n", "=", "=\n", "\x00", "서울", "\xec\x84", "\x9c", "\ufffd",
	"<", ">", `<img src="`, "cid:", "our logo.png", `"`, `<img src="cid:our logo.png">`,
	strings.Repeat("x", 72), strings.Repeat(".", 76), strings.Repeat(" ", 74), "<p>" + strings.Repeat("a word ", 12) + "</p>",
}

func awkwardText(most int) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(awkward), 0, most), func(s []string) string { return strings.Join(s, "") })
}

func TestPiecesReadAsTheWholeText(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		for range 20 {
			if err := checkBothKinds(rapid.SliceOfN(awkwardText(12), 1, 7).Draw(rt, "texts")); err != nil {
				rt.Fatal(err)
			}
		}
	})
}

func TestEveryPairMeetsAtASeam(t *testing.T) {
	t.Parallel()
	long := awkward[len(awkward)-1]
	for _, a := range awkward {
		for _, b := range awkward {
			for _, texts := range [][]string{{long + a, b}, {"", a, b + long}, {long + a, "", b + long}, {long + `<img src="` + a, b, `">` + long}} {
				if err := checkBothKinds(texts); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
}

func FuzzPieces(f *testing.F) {
	long := awkward[len(awkward)-1]
	f.Add(long+" \r", "\n.", "\r", "\n."+long)
	f.Add("."+long+`<img src="cid:`, "our logo.png", "\xec\x84", "\x9c"+long+" ")
	f.Fuzz(func(t *testing.T, before, value, next, after string) {
		if err := checkBothKinds([]string{before, value, "", next, after}); err != nil {
			t.Fatal(err)
		}
	})
}

func TestEachOfACallGetsTheirOwnTextBesideWhatIsShared(t *testing.T) {
	t.Parallel()
	p, box := newPlainRig(t)
	story := strings.Repeat("<p>.서울 = news </p>\n.", 2000)
	call := newCall(t, message.Content{Subject: "News", Text: story + "{{ name }}" + story, HTML: "{{ name }}" + story + "{{ name }}"}, 0, 5)
	composer, err := newComposer(call, nil, start)
	check(t, err)
	first, _ := composer.compose(0)
	second, _ := composer.compose(1)
	own := 0
	for i, chunk := range second.chunks {
		if len(chunk) > 0 && &chunk[0] != &first.chunks[i][0] {
			own += len(chunk)
		}
	}
	if own > 1000 {
		t.Errorf("%d of %d bytes were made for one person", own, second.size())
	}

	p.Send(t.Context(), call)
	if len(box.Messages()) != 5 {
		t.Fatalf("%d messages", len(box.Messages()))
	}
	for _, got := range box.Messages() {
		r := call.Recipients[slices.IndexFunc(call.Recipients, func(r message.Recipient) bool { return string(r.Address) == got.To })]
		if got.Text != call.Message.Text.Render(r) || got.HTML != call.Message.HTML.Render(r) {
			t.Errorf("%s got %.100q and %.100q", got.To, got.Text, got.HTML)
		}
	}
}

func TestAHeaderMayStartWithADot(t *testing.T) {
	t.Parallel()
	p, box := newPlainRig(t)
	call := newCall(t, greeting, 0, 1)
	call.Message.Headers = []message.Header{{Name: ".Odd", Value: "yes"}}
	if got := p.Send(t.Context(), call)[0]; got.Verdict != provider.Accepted || box.Messages()[0].Header.Get(".Odd") != "yes" {
		t.Errorf("got %+v and %+v", got, box.Messages())
	}
}
