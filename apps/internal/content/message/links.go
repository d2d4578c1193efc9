package message

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// Link is a URL that a message links to or loads.
type Link struct {
	// URL is as a mail reader takes it. It may be relative, empty or of any scheme.
	URL string
	// Image is set if any use of the URL shows it as one.
	Image bool
	// Locales are the languages that have it. "" is the default language.
	Locales []string
	// Variable says that part of URL is a {{ column }}, or some other tool's placeholder.
	Variable bool
	// Unsubscribe says that to fetch it might opt somebody out.
	Unsubscribe bool
}

// Links returns the links and images of every language and branch, each once, in order of appearance.
// It leaves out what points into the message itself: #fragment, data: and cid:.
func (m *Message) Links() []Link { return linksIn(m.Languages()) }

func linksIn(languages []*Message) (links []Link) {
	places := map[string]int{}
	add := func(locale string, t Template, find func(source string, t Template) []mention) {
		for _, use := range find(t.withSlots(), t) {
			url := t.fromSlots(use.url).fill(func(v *Variable) string { return "{{ " + v.Label() + " }}" })
			place, seen := places[url]
			if !seen {
				place, places[url] = len(links), len(links)
				links = append(links, Link{URL: url, Variable: hasPlaceholder(url), Unsubscribe: LooksLikeUnsubscribe(url)})
			}
			link := &links[place]
			link.Image = link.Image || use.image
			link.Unsubscribe = link.Unsubscribe || saysUnsubscribe(use.label)
			if !slices.Contains(link.Locales, locale) {
				link.Locales = append(link.Locales, locale)
			}
		}
	}
	for _, language := range languages {
		for sketch := range language.sketches() {
			for place, t := range sketch.templates() {
				if place == htmlSource {
					add(language.Locale, t, linksInHTML)
				} else if place != textSource || !language.textIsFromHTML {
					add(language.Locale, t, linksInText)
				}
			}
		}
	}
	return links
}

// Links is that of the compiled message, and then the pages of any digest. The digest's variables
// stay variables, and what its pages say is not searched, since that is a stranger's text and may be cut short.
func (c Content) Links() ([]Link, error) {
	pages := c.Digest
	c.Source = ""
	variants, err := CompileVariants(c)
	if err != nil {
		return nil, err
	}
	var languages []*Message
	var locales []string
	for _, variant := range variants {
		for _, language := range variant.Languages() {
			if languages = append(languages, language); !slices.Contains(locales, language.Locale) {
				locales = append(locales, language.Locale)
			}
		}
	}
	links := linksIn(languages)
	for _, page := range pages {
		if page.URL != "" {
			links = append(links, Link{URL: page.URL, Locales: locales, Unsubscribe: LooksLikeUnsubscribe(page.URL)})
		}
	}
	return links, nil
}

// mention is one use of a URL. Its url and label still have slots for variables.
type mention struct {
	url, label string
	image      bool
	// at is its place in the visible text.
	at int
}

var (
	percentEscape = lazyregexp.New(`%[[:xdigit:]]{2}`)
	// Ours and Handlebars', Mailchimp's, Liquid's, a shell's, ERB's and so on.
	bracketedTag = lazyregexp.New(`\{\{|\*\|[^|]+\|\*|\{%\s|\$\{\w|<%|\[\[[A-Za-z_][\w.]*\]\]`)
	percentTag   = lazyregexp.New(`^[A-Za-z_][\w.-]{2,}$`)
)

func hasPlaceholder(url string) bool {
	if bracketedTag.MatchString(url) {
		return true
	}
	// %name% has a % that starts no escape. So has 100%cotton%20shirts, which is why a plain word needs the second.
	pieces := strings.Split(url, "%")
	for i := 1; i+1 < len(pieces); i++ {
		name := pieces[i]
		if percentTag.MatchString(name) && (!startsWithHex(pieces[i+1]) || !startsWithHex(name) && strings.ContainsAny(name, "._")) {
			return true
		}
	}
	return false
}

func startsWithHex(text string) bool {
	return len(text) >= 2 && percentEscape.MatchString("%"+text[:2])
}

var unsubscribeWords = lazyregexp.New(strings.ReplaceAll(
	`un~subscri|unsubs?([^a-z]|$)|optout|(^|[^a-z])opt(ing)?~out([^a-z]|$)|(^|[^a-z])remove~me([^a-z]|$)|`+
		`(cancel|stop)~(my|your|these)?~(subscription|e~mails)|`+
		`(stop|no~longer|(not|n['’]t)~(want|wish|like))~((want|wish)~)?(to~)?(receiv|get|hear)|(manage|update|change|e~mail)~(your~)?(e~mail~)?(preferences|subscription)|`+
		`수신~[을를]?~(원치|원하지|희망하지)|받(고~싶지|지~않으|기를?~원(치|하지))|`+
		`수신~[을를]?~(거부|해지|취소|철회|중단)|수신~동의~철회|구독~[을를]?~(취소|해지|중단)|그만~받|`+
		`配信~(停止|解除)|退订|退訂|取消订阅|取消訂閱|abmeld|abbestell|d[eé]sabonn|d[eé]sinscri|darse~de~baja|descadastr|disiscri|отписа`,
	"~", `[-_+\s\x{A0}]*`))

func saysUnsubscribe(text string) bool { return unsubscribeWords.MatchString(strings.ToLower(text)) }

// LooksLikeUnsubscribe reports whether a URL's own words say that it opts somebody out.
func LooksLikeUnsubscribe(url string) bool {
	// net/url would give up on the whole for one stray %.
	return saysUnsubscribe(percentEscape.ReplaceAllStringFunc(url, func(escape string) string {
		decoded, _ := hex.DecodeString(escape[1:])
		return string(decoded)
	}))
}
