package message

import (
	"reflect"
	"regexp"
	"strings"
	"testing"
)

func FuzzSuspectTagsAreThoseThatASearchFinds(f *testing.F) {
	for _, text := range []string{
		"<p>{% now %} [[NAME]]%%a%% %recipient.name% 100% ${a} @{a} #{a} {$a} <%= a %> &lt;%a%&gt; [% a %] ##a## $[a]$ [A_B] {Email}</p>",
		"<a><unsubscribe>é<WebVersion ><preferences><forwardtoafriend><currentyear><webversions><", strings.Repeat("[name]", 200), "",
	} {
		f.Add(text)
	}
	anywhere := regexp.MustCompile(strings.TrimPrefix(suspectTag.String(), "^"))
	f.Fuzz(func(t *testing.T, text string) {
		if got, want := suspectTags(text), anywhere.FindAllStringSubmatchIndex(text, mostWarnings*mostWarnings); !reflect.DeepEqual(got, want) {
			t.Errorf("the tags are at %v, want %v", got, want)
		}
	})
}

func BenchmarkSuspectTags(b *testing.B) {
	text := strings.Repeat(`<tr><td style="width:100%;color:#333"><p>Read&nbsp;<a href="https://example.com/?a=1">what is new</a> this week.</p></td></tr>`, 4000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		suspectTags(text)
	}
}
