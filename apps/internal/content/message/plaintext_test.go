package message

import (
	"strings"
	"testing"
)

func TestTextPartIsMadeFromTheHTML(t *testing.T) {
	for html, want := range map[string]string{
		"<head><title>T</title><style>p{}</style></head><h1>Terms</h1><p>One\n two<br>three</p>": "Terms\n\nOne two\nthree",
		`<p>Hi {{ name }} &amp; co, <a href="https://example.com/?a=1&amp;b=2">read</a>.</p>`:    "Hi Bo <b> & co, read <https://example.com/?a=1&b=2>.",
		`<a href="https://example.com">https://example.com</a> <a href="#top">up</a>`:            "https://example.com up",
		`<a href="https://example.com/{{ name }}"><img alt="Logo"></a>`:                          "Logo <https://example.com/Bo <b>>",
		`<div style="display: none">Preview</div><ul><li>a<li>b</ul><!-- {{ name }} -->`:         "- a\n- b",
		`<table><tr><td>a<td>b<tr><td>c</table><pre>x  y</pre>`:                                  "a b\nc\n\nx  y",
		"\uFDD00\uFDD1&#xFDD0;99&#xFDD1;{{ name }}":                                              "0\uFDD1\uFDD099\uFDD1Bo <b>",
	} {
		m, err := Compile(Content{HTML: html})
		if err != nil {
			t.Fatal(err)
		}
		if got := m.Text.Render(Recipient{Values: []string{"Bo <b>"}}); got != want {
			t.Errorf("%s\n got %q\nwant %q", html, got, want)
		}
	}
}

func FuzzTextFromHTML(f *testing.F) {
	f.Add(`<p>Hi {{ name | default: "<i>you</i>" }}, <a href="{{ url }}">go</a></p>`)
	f.Add("<table><a>{{ a }}<td></a>&#xFDD0;0&#xFDD1;")
	f.Fuzz(func(t *testing.T, html string) {
		m, err := Compile(Content{HTML: html})
		if err != nil {
			return
		}
		for i, part := range m.Text {
			if v := part.Variable; v != nil && (v.Context != InText || m.Columns[v.Index] != v.Column) || v == nil && i > 0 && m.Text[i-1].Variable == nil {
				t.Fatalf("part %d of %+v is malformed", i, m.Text)
			}
		}
	})
}

func TestTranslationIsChosenByLocale(t *testing.T) {
	content := Content{Subject: "default", Text: "text", Translations: map[string]Content{}}
	for _, locale := range strings.Fields("ko pt pt-BR zh_Hant zh-Hans de-DE") {
		content.Translations[locale] = Content{Subject: locale}
	}
	m, err := Compile(content)
	if err != nil {
		t.Fatal(err)
	}
	for locale, want := range map[string]string{
		"ko": "ko", "ko_KR": "ko", "ko-kr": "ko", "  KO_kr.UTF-8": "ko", "ko-KR,ko;q=0.9": "ko", "kok": "default",
		"pt_br": "pt-BR", "pt-PT": "pt", "zh-Hant-TW": "zh_Hant", "zh": "default", "de": "de-DE", "": "default", "-": "default",
	} {
		if got := m.For(locale); got.Subject.Render(Recipient{}) != want || got.Text.Render(Recipient{}) != "text" {
			t.Errorf("%q gets %+v, want %s", locale, got, want)
		}
	}
}
