package lists

import (
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/sheet"
)

// Mark is what another tool's export says of a person. Where a row's columns differ, the greatest holds.
type Mark int

// The marks.
const (
	// Unmarked is for a row of which no column says anything.
	Unmarked Mark = iota
	Subscribed
	// Unclear is for a word that is not known, in a column whose other words are.
	Unclear
	Inactive
	Unconfirmed
	Unsubscribed
	Blocked
	Complained
	Bounced
)

func (m Mark) String() string {
	return [...]string{"unmarked", "subscribed", "unclear", "inactive", "unconfirmed", "unsubscribed", "blocked", "complained", "bounced"}[m]
}

// LeavesOut reports whether the person is kept out of a list.
func (m Mark) LeavesOut() bool { return m >= Inactive }

// Suppresses reports whether the person or their address said no. One who never said yes may yet do so.
func (m Mark) Suppresses() bool { return m >= Unsubscribed }

// Marking is a Mark, and the cell that it was read from.
type Marking struct {
	Mark   Mark
	Column *Column
	Cell   string
}

// MarkTally counts the rows with one Mark, and keeps the first.
type MarkTally struct {
	Tally
	First Marking
}

// MarkTallies has a MarkTally for each Mark.
type MarkTallies [Bounced + 1]MarkTally

// Add counts a row.
func (t *MarkTallies) Add(line int, m Marking) {
	if t[m.Mark].Rows == 0 {
		t[m.Mark].First = m
	}
	t[m.Mark].Add(line)
}

// Words are listed as [squeezed] returns them.
var (
	statusWords = byWord(map[Mark]string{
		Subscribed: "subscribed subscriber active enabled confirmed verified valid ok optin optedin resubscribed implied express explicit " +
			"regular premium free paid comped gifted trialed churned churning pastdue unpaid cold mailable sendable softbounce softbounced " +
			"aktiv angemeldet abonniert bestätigt actif abonné inscrit activo suscrito ativo inscrito 구독 구독중 정상 수신 수신동의 購読中 配信中 有効 已订阅",
		Inactive: "archived deleted removed paused 자동삭제 휴면 탈퇴",
		Unconfirmed: "unconfirmed notconfirmed unverified notverified unactivated pending pendingconfirmation awaitingconfirmation validating " +
			"needsattention nonsubscribed notsubscribed neversubscribed nonsubscriber transactional noconsent nopermissionsset " +
			"unbestätigt nonconfirmé sinconfirmar 미확인 미인증 未確認 未确认",
		Unsubscribed: "unsubscribed unsubscribe unsub unsubbed optout optedout cancelled canceled inactive disabled revoked stop stopped " +
			"donotmail donotemail donotcontact donottext temporaryhold abgemeldet ausgetragen inaktiv désabonné désinscrit desuscrito dadodebaja " +
			"descadastrado afgemeld uitgeschreven 수신거부 구독취소 구독해지 配信停止 購読解除 退订 已退订 отписан отписался",
		Blocked:    "blocked blocklisted blacklisted denylisted suppressed gesperrt 차단",
		Complained: "complained complaint spam spamcomplaint spamreport spamreported markedasspam markedspam junk abuse 스팸신고",
		Bounced:    "bounced bounce hardbounce hardbounced cleaned invalid undeliverable unzustellbar 반송 하드바운스 バウンス",
	})
	answers = byWord(map[bool]string{
		true:  "true t yes y 1 on x checked ja wahr oui vrai sí si sì verdadero sim verdadeiro waar да истина 예 네 동의 はい 是",
		false: "false f no n 0 off unchecked nein falsch non faux falso não nee onwaar нет ложь 아니오 아니요 미동의 거부 いいえ 否",
	})
	// What programs write for a value that is missing.
	isNothing = lazyregexp.New(`^(?i:|-|null|\\N|nil|none|na[nt]?|n/a|never|\[\]|000[01]-0[01]-0[01].*)$`).MatchString
	isDate    = lazyregexp.New(`^\d{1,4}[-/.년年] ?\d{1,2}[-/.월月]|^\d{8,13}$|^[\pL\d ,.-]*\b(?:19|20)\d\d\b`).MatchString
	// These would not survive squeezing. Tools that hold a column with gaps as floats write 1 as 1.0.
	oddAnswers = map[string]string{"1.0": "1", "0.0": "0", "✓": "x", "✔": "x"}
)

func byWord[T comparable](lists map[T]string) map[string]T {
	meanings := map[string]T{}
	for meaning, list := range lists {
		for word := range strings.FieldsSeq(list) {
			meanings[word] = meaning
		}
	}
	return meanings
}

// markRule is what the cells under some headings mean. Any of them may also hold one of statusWords.
type markRule struct {
	heading *lazyregexp.Regexp
	// ifYes is also for a date. Both are Unmarked in a column of statuses.
	ifYes, ifNo Mark
	ifEmpty     Mark
	// anyText takes whatever is not empty or a no for a yes.
	anyText bool
	// needsProof is for a heading that mostly means something else, and counts only above a known word.
	needsProof bool
}

const (
	emailWords = `e?mail(?:s|ing)?|newsletters?|이메일|메일|メール|メルマガ`
	smsWords   = `sms|text(?:s|messages?)?|phone|mobile|문자`
	// These may stand around the word that gives a heading its meaning.
	fillers = `(?:` + emailWords + `|` + smsWords + `|is|has|was|to|of|from|for|all|address|marketing|global(?:ly)?|user|contact|customer|member|buyer|` +
		`subscriber|list|광고성?|마케팅|정보|여부)*`
	when = `(?:at|on|date|time|datetime|timestamp|일|일시|日|日時)`

	unsubscribedWords = `unsub(?:scribed?|scription)?|opt(?:ed)?out|abgemeldet|désabonné|désinscrit|수신거부|配信停止|退订`
	complainedWords   = `complained|(?:spam)?complaint|spamreport(?:ed)?|markedasspam`
	bouncedWords      = `(?:hard)?bounced?|cleaned|undeliverable`
	blockedWords      = `(?:black|block)listed|suppressed|blocked`
)

func headed(word string) *lazyregexp.Regexp {
	return lazyregexp.New(`^` + fillers + `(?:` + word + `)` + fillers + `$`)
}

func dated(word string) *lazyregexp.Regexp {
	return headed(`(?:` + word + `)` + when + `|date(?:` + word + `)`)
}

// yesMeans is the rule of a column that is filled only for those who are not to be sent to.
func yesMeans(mark Mark, heading *lazyregexp.Regexp, anyText bool) markRule {
	return markRule{heading: heading, ifYes: mark, ifNo: Subscribed, ifEmpty: Subscribed, anyText: anyText}
}

var markRules = []markRule{
	yesMeans(Unsubscribed, headed(unsubscribedWords+`|donot(?:contact|send|`+emailWords+`|sms|text)|(?:`+emailWords+`|sms)disabled`), false),
	yesMeans(Unsubscribed, dated(unsubscribedWords), true),
	yesMeans(Complained, headed(complainedWords), false),
	yesMeans(Complained, dated(complainedWords), true),
	yesMeans(Bounced, headed(bouncedWords+`|invalidemail`), false),
	yesMeans(Bounced, dated(bouncedWords+`|clean`), true),
	yesMeans(Bounced, headed(`hardbouncereason`), true),
	yesMeans(Blocked, headed(blockedWords), false),
	yesMeans(Blocked, dated(blockedWords), true),
	yesMeans(Blocked, headed(`suppressions`), true),
	{heading: headed(`subscribed?|opt(?:ed)?in|(?:accepts?|allows?|receives?)(?:marketing|` + emailWords + `|sms)|consent(?:ed)?|newsletter|수신(?:동의)?`),
		ifYes: Subscribed, ifNo: Unsubscribed, ifEmpty: Unclear},
	// To have confirmed once does not say that they are still subscribed.
	{heading: headed(`confirmed|doubleoptin|(?:email|phone)verified`), ifNo: Unconfirmed},
	{heading: headed(`confirmedat`), ifNo: Unconfirmed, ifEmpty: Unconfirmed, anyText: true},
	{heading: headed(`(?:subscription|subscribe|permission|consent|optin|구독)?(?:status|statut|상태|ステータス|状态|статус)|subscribertype`), ifEmpty: Subscribed},
	{heading: headed(`(?:subscription|consent)?(?:state|estado)|subscription|permission`), ifEmpty: Subscribed, needsProof: true},
}

var (
	namesEmail = lazyregexp.New(emailWords).MatchString
	namesSMS   = lazyregexp.New(smsWords).MatchString
)

// read returns what a cell says, and whether that is by a word that is known.
func (r markRule) read(cell string) (mark Mark, known bool) {
	if isNothing(cell) {
		return r.ifEmpty, false
	}
	word, isOdd := oddAnswers[cell]
	if !isOdd {
		word = squeezed(cell)
	}
	if mark, ok := statusWords[word]; ok && (r.ifYes == Unmarked || r.ifYes == Subscribed || mark.LeavesOut()) {
		return mark, true
	}
	if r.ifYes == r.ifNo {
		return Unclear, false
	}
	switch yes, isAnswer := answers[word]; {
	case isAnswer && !yes:
		return r.ifNo, true
	case isAnswer || r.anyText || isDate(cell):
		return r.ifYes, true
	}
	return Unclear, false
}

// markColumn is a column in which the file says who may be sent to.
type markColumn struct {
	*Column
	markRule
	// channel is empty if the heading names none.
	channel string
	// unrecognised means that the first rows have only unknown words, as the status of a bounce or of an order does.
	unrecognised bool
}

func (c markColumn) isAbout(ch string) bool { return c.channel == "" || c.channel == ch }

// findMarkColumns works from the rows below the header.
func findMarkColumns(columns []*Column, sample []sheet.Row) (found []markColumn) {
	for _, column := range columns {
		at := slices.IndexFunc(markRules, func(r markRule) bool { return matches(r.heading, column.Heading) })
		if at < 0 {
			continue
		}
		c := markColumn{Column: column, markRule: markRules[at]}
		if heading := squeezed(column.Heading); namesEmail(heading) && !namesSMS(heading) {
			c.channel = channel.Email
		} else if namesSMS(heading) && !strings.Contains(heading, "mail") {
			c.channel = channel.SMS
		}
		var filled, proved bool
		for _, row := range sample {
			_, known := c.read(c.in(row))
			filled, proved = filled || !isNothing(c.in(row)), proved || known && squeezed(c.Heading+c.in(row)) != "stateok" // Oklahoma
		}
		if c.unrecognised = filled && !proved; proved || !c.needsProof {
			found = append(found, c)
		}
	}
	return found
}

// markingOf returns the gravest thing that a row says of a person on one channel.
func (l *Layout) markingOf(row sheet.Row, ch string) (gravest Marking) {
	for _, c := range l.marks {
		if !c.isAbout(ch) {
			continue
		}
		cell := c.in(row)
		mark, known := c.read(cell)
		// Of two that agree, a date says more.
		if (known || !c.unrecognised) && (mark > gravest.Mark || mark == gravest.Mark && mark.LeavesOut() && c.anyText) {
			gravest = Marking{mark, c.Column, strings.Clone(cell)}
		}
	}
	return gravest
}

// SaysWhoOptedOut reports whether some column tells those who opted out from those who did not.
func (f *File) SaysWhoOptedOut() bool {
	return slices.ContainsFunc(f.marks, func(c markColumn) bool {
		return c.isAbout(f.Channel()) && !c.unrecognised && c.ifNo != Unconfirmed
	})
}

// UnreadMarks returns the columns whose heading suggests marks, but whose words are not known.
func (l *Layout) UnreadMarks() (columns []*Column) {
	for _, c := range l.marks {
		if c.unrecognised {
			columns = append(columns, c.Column)
		}
	}
	return columns
}
