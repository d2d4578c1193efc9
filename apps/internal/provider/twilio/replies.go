package twilio

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// readReply prefers OptOutType, which a messaging service sets for its own keywords in any language.
func readReply(form url.Values) provider.Feedback {
	f := provider.Feedback{Address: message.Address(form.Get("From"))}
	text := cmp.Or(form.Get("OptOutType"), form.Get("Body"))
	switch word := strings.Join(clausesOf(text), " "); {
	case word == "start" || word == "unstop": // Twilio also takes YES, which may as well answer something else
		f.OptIn = true
	case isKeyword(word):
		f.Suppress, f.Detail = message.ForUnsubscribe, "they texted "+strings.ToUpper(word)
	case asksToStop(text): // their own words may be private, and are not kept
		f.Suppress, f.Detail = message.ForUnsubscribe, "their reply asked to stop"
	}
	return f
}

const (
	// A firm word means the same beside anything else. A loose one may be about an order or a booking.
	firm = `s+t+o+p+(?: ?all)?|unsub\w*|un subscribe|opt ?out|` +
		`arrete?r?|desabonner|alto|baja|parar|pare|basta|abmelden|수신 ?거부|配信停止|退订|退訂|стоп`
	loose = `cancel|end|quit|revoke|remove|cancelar|sair`

	texts  = `(?:texts?|txts?|texting|messages?|msgs?|messaging|sms|spam|notifications?|alerts?|reminders?|promotions?|ads|marketing|communications?)`
	polite = `please|pls|plz|kindly|just|now|ok|okay|no|yes|hi|hey|i said|i want to|id like to|can you|could you|thanks|thank you|thx|` +
		`already|immediately|asap|for good|por favor|bitte|svp|merci|fucking|the fuck`
	// A few words that may stand between a verb and what it is about.
	between = `(?: (?:me|us|my|your|all|any|of|the|these|those|this|such|more|anymore|further|future|with|to|from|sending|getting|receiving|get|receive|marketing|damn|fucking|stupid))*`
	me      = `(?:me|us|(?:my|this) (?:phone )?(?:number|phone))`
)

var (
	isKeyword = lazyregexp.New(`^(?:stop|stopall|unsubscribe|cancel|end|quit|revoke|opt ?out)$`).MatchString
	isFirm    = onlyPolitely(`(?:` + firm + `)(?: (?:it|this|that|me|all|everything|sending(?: me)?(?: these| this)?))*`)
	isLoose   = onlyPolitely(`(?:` + firm + `|` + loose + `)(?: (?:me|all))?`)

	// request is what asks to stop wherever it stands in a clause.
	request = lazyregexp.New(`\b(?:` + strings.Join([]string{
		`unsubscribe|opt(?:ing)? ?(?:me |us )?out|^stop (?:i|im|this is|you|who)`,
		`(?:stop|quit|end|cancel|cease|no more|(?:dont|do not|no longer) (?:want|wish|need|send)|never send)` + between + ` ` + texts,
		`(?:stop|quit) (?:contacting|spamming|bothering|harassing)`,
		`(?:dont|do not|never)(?: ever)? (?:text|txt|message|msg|sms|contact)(?: ` + me + `| again| anymore|$)`,
		`(?:take|get) ` + me + ` off(?: of)?(?:$| (?:\w+ ){0,2}(?:list|` + texts + `))`,
		`(?:remove|delete|drop) ` + me + `(?:$| please| from (?:\w+ ){0,2}(?:list|database|` + texts + `))`,
		texts + ` to stop|(?:revoke|withdraw) (?:my )?consent|leave me alone|lose my number|^wrong number|(?:have|got|is) the wrong number`,
	}, "|") + `)\b|수신 ?거부|문자 ?(?:그만|보내지 ?마)|配信停止`)
	// A request does not count after a denial, or before a condition. "I don't want the texts to stop" has both.
	endsInDenial = lazyregexp.New(`\b(?:dont|not|never|didnt|wont|wouldnt|why did \w+|accidentally)` +
		`(?: (?:ever|want|wanna|wish|mean|like|ask|going|trying|you|me|to|the|these|your))* $`).MatchString
	startsWithCondition = lazyregexp.New(`^(?: me| us)? (?:to (?:stop|end)|(?:before|after|at) (?:\d+\w*|night|noon|midnight|work|school|hours|dark)|` +
		`until|unless|during|while|when|if|between|so (?:early|late)|by (?:mistake|accident))\b`).MatchString

	// A reaction quotes our message, which says how to opt out, and so may an automatic reply.
	ourWords = lazyregexp.New(`(?s)^(?:liked|loved|disliked|emphasized|questioned|laughed at|reacted\b.{0,20}?|removed an? .{0,30}?from|\P{L}{1,12}to) \s*["“].*|` +
		`\b(?:reply|text|txt|send) \W?\w+\W? to (?:opt.?out|unsub\w*|stop|end|cancel|quit)[^.,!\n]*`)
)

// onlyPolitely matches a text that has the words, perhaps again and again, and nothing else but courtesies.
func onlyPolitely(words string) func(string) bool {
	return lazyregexp.New(`^(?:(?:` + polite + `) )*(?:` + words + `)(?: (?:` + polite + `|` + words + `))*$`).MatchString
}

// asksToStop reports whether a reply opts out. In the US any reasonable wording does: 47 CFR 64.1200(a)(10).
func asksToStop(text string) bool {
	clauses := clausesOf(text)
	return isLoose(strings.Join(clauses, " ")) || slices.ContainsFunc(clauses, func(clause string) bool {
		return isFirm(clause) || slices.ContainsFunc(request.FindAllStringIndex(clause, -1), func(at []int) bool {
			return !endsInDenial(clause[:at[0]]) && !startsWithCondition(clause[at[1]:])
		})
	})
}

// clausesOf returns the sender's own words in lower case, with single spaces and no accents, cut at each mark of punctuation.
func clausesOf(text string) (clauses []string) {
	text = norm.NFC.String(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Mn, unicode.Cf) || r == '\'' || r == '’' {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(text)))
	for clause := range strings.FieldsFuncSeq(ourWords.ReplaceAllString(text, "."), func(r rune) bool { return strings.ContainsRune(".,;:!?\n。、", r) }) {
		if words := strings.FieldsFunc(clause, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }); len(words) > 0 {
			clauses = append(clauses, strings.Join(words, " "))
		}
	}
	return clauses
}
