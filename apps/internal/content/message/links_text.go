package message

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const scheme = `[hH][tT][tT][pP][sS]?://`

var (
	webScheme = lazyregexp.New(scheme)
	linkStart = lazyregexp.New(scheme + "|" + slot.String())
)

// linksInText finds bare URLs, and {{ unsubscribe_url }}, which is the one variable known to be a URL.
func linksInText(text string, t Template) (found []mention) {
	claimed := 0 // the text up to here describes an earlier link
	for from := 0; ; {
		match := linkStart.FindStringIndex(text[from:])
		if match == nil {
			return found
		}
		start, end := from+match[0], from+match[1]
		var isLink bool
		if strings.HasPrefix(text[start:], slotOpen) {
			isLink = t.fromSlots(text[start:end]).has(UnsubscribeURL)
		} else {
			rest := restOfURL(text[end:], strings.HasSuffix(text[:start], "<"))
			isLink, end = rest != "", end+len(rest)
		}
		from = end
		if isLink {
			before, after := leadIn(text[min(claimed, start):start]), ""
			if verbFollows.MatchString(text[end:]) {
				after = leadOut(text[end:])
			}
			found, claimed = append(found, mention{url: text[start:end], label: before + " " + after, at: start}), end+len(after)
		}
	}
}

// restOfURL returns as much of the text after a scheme as belongs to the URL.
func restOfURL(text string, afterAngle bool) string {
	if afterAngle { // RFC 3986 appendix C: the brackets say where it ends
		if end := strings.IndexFunc(text, endsURL); end >= 0 && text[end] == '>' {
			return text[:end]
		}
	}
	url := trimPunctuation(text[:lengthOfURL(text)])
	return trimPunctuation(withoutParticle(url))
}

func endsURL(r rune) bool {
	return unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune("<>\"`“”‘’«»…—、。，！？：；（）「」『』【】〈〉《》\u200b", r)
}

func lengthOfURL(text string) int {
	const openers, closers = "([{", ")]}"
	var open [len(openers)]int
	inHost, dotted, previous := true, false, '/'
	for i, r := range text {
		inHost, dotted = inHost && !strings.ContainsRune("/?#", r), dotted || r == '.'
		// No top-level domain mixes scripts, so what follows .com is the sentence.
		runsOn := dotted && previous < utf8.RuneSelf && unicode.In(previous, unicode.Letter, unicode.Digit) && unicode.In(r, unicode.Hangul, unicode.Han, unicode.Hiragana, unicode.Katakana)
		if endsURL(r) || inHost && (strings.ContainsRune("(,;!'", r) || runsOn && !labelFollows(text[i:])) {
			return i
		}
		if kind := strings.IndexRune(openers, r); kind >= 0 {
			open[kind]++
		} else if kind := strings.IndexRune(closers, r); kind >= 0 {
			open[kind]--
			if open[kind] < 0 {
				return i
			}
		}
		previous = r
	}
	return len(text)
}

var nextLabel = lazyregexp.New(`^[\pL\d-]{1,63}\.([a-zA-Z]|한국)`)

func labelFollows(text string) bool { return nextLabel.MatchString(text[:min(len(text), 200)]) }

func trimPunctuation(url string) string {
	trimmed := strings.TrimRight(url, ".,;:!?'*([")
	if strings.HasSuffix(trimmed, "|") && strings.HasPrefix(url[len(trimmed):], "*") {
		return trimmed + "*" // the end of *|TAG|*
	}
	return trimmed
}

var particles = strings.Fields(`은 는 이 가 을 를 에 의 와 과 로 도 만 나 랑 에서 에서는 에서도 에서만 에서의 에는 에도 으로 으로는 으로도 로는 로도
	로부터 으로부터 부터 까지 이나 이랑 이며 이고 이다 입니다 이에요 예요 이예요 처럼 보다 참고 참조`)

// withoutParticle tells a Korean particle from a Korean path only where the rest is ASCII.
// After a / or an =, one syllable is as likely to be a word.
func withoutParticle(url string) string {
	stem := strings.TrimRightFunc(url, func(r rune) bool { return unicode.Is(unicode.Hangul, r) })
	ending := url[len(stem):]
	startsWord := strings.TrimRight(stem, "/=#_-+") != stem && utf8.RuneCountInString(ending) == 1
	isASCII := !strings.ContainsFunc(slot.ReplaceAllString(stem, ""), func(r rune) bool { return r >= utf8.RuneSelf })
	if !slices.Contains(particles, ending) || startsWord || !isASCII {
		return url
	}
	return stem
}

const (
	longestLead = 200 // bytes
	// anchorMark stands for an anchor in the visible text of HTML.
	anchorMark = "\x00"
)

var (
	endOfSentence = lazyregexp.New(`[.!?]\s|[\n。|]`)
	// These say what a link is for after the link, as Korean usually does.
	verbFollows = lazyregexp.New(`^[>)]? ?(에서|[을를] |으?로 |to )`)
)

// leadOut returns the rest of the sentence after a link, as far as the next one.
func leadOut(text string) string {
	text, _, _ = strings.Cut(text[:min(len(text), longestLead)], anchorMark)
	text, _, _ = strings.Cut(text, "://")
	return endOfSentence.Split(text, 2)[0]
}

// leadIn returns the sentence that leads up to a link. It may end on the line before.
func leadIn(text string) string {
	text = text[max(len(text)-longestLead, 0):]
	text = text[strings.LastIndex(text, anchorMark)+1:]
	if trimmed := strings.TrimRight(text, " \t\r\n<"); strings.HasSuffix(trimmed, ":") || strings.Count(text[len(trimmed):], "\n") < 2 {
		text = trimmed
	}
	sentences := endOfSentence.Split(text, -1)
	return sentences[len(sentences)-1]
}
