package gateway

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed" // the page and its style
	"encoding/base64"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = template.Must(template.New("page").Parse(pageSource))
	pagePolicy   = "default-src 'none'; style-src 'sha256-" + digest(pageStyle, sha256.Size, base64.StdEncoding) +
		"'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

func digest(text string, size int, encoding *base64.Encoding) string {
	sum := sha256.Sum256([]byte(text))
	return encoding.EncodeToString(sum[:size])
}

// boxName is short whatever the topic, so that the form of a full page is within the limit on bodies.
func boxName(kind consent.Kind) string {
	return kind.Channel + "." + digest(kind.Topic, 12, base64.RawURLEncoding)
}

type page struct {
	*words
	Style  template.CSS
	Sender string
	// Problem, if set, is all that is shown.
	Problem *problem
	// Done is the action that has just been taken.
	Done string

	// OwnTopic is the title of the link's topic, and is empty for a service notice.
	OwnTopic, OwnChannel           string
	OwnWanted, AllStopped, Blocked bool
	Topics                         []topicRow
}

type topicRow struct {
	Title string
	Boxes []box
	name  string
}

type box struct {
	Name, Channel string
	Ticked        bool
}

func (g *Gateway) showPage(w http.ResponseWriter, r *http.Request, v *visit, done string) error {
	if err := g.readChoices(r.Context(), v); err != nil {
		return err
	}
	suppressions, err := g.Consent.SuppressionsOf(r.Context(), v.Mailbox)
	if err != nil {
		return err
	}
	from, err := g.Report.Runs.From(r.Context(), v.RunID)
	if err != nil {
		return err
	}
	p := page{
		words: wordsFor(r, v.Korean), Sender: channel.SenderName(from), Done: done,
		OwnWanted: v.choices.Allow(v.ownKind()), AllStopped: !v.choices.Allow(consent.Kind{}), Blocked: len(suppressions) > 0,
	}
	for _, offer := range v.offers {
		p.addBox(v, offer)
	}
	slices.SortStableFunc(p.Topics, func(a, b topicRow) int { return cmp.Compare(strings.ToLower(a.Title), strings.ToLower(b.Title)) })
	return p.write(w, http.StatusOK)
}

func (p *page) addBox(v *visit, offer consent.Offer) {
	title := offer.Title
	if p.words == korean {
		title = offer.KoreanTitle
	}
	if offer.Kind == v.Kind {
		p.OwnTopic, p.OwnChannel = title, p.ChannelLabel(channel.Of(offer.Channel))
	}
	i := slices.IndexFunc(p.Topics, func(row topicRow) bool { return row.name == offer.Topic })
	if i < 0 {
		i, p.Topics = len(p.Topics), append(p.Topics, topicRow{Title: title, name: offer.Topic})
	}
	ticked := v.choices.Allow(offer.Kind)
	p.AllStopped = p.AllStopped && !ticked
	p.Topics[i].Boxes = append(p.Topics[i].Boxes, box{Name: boxName(offer.Kind), Channel: p.ChannelLabel(channel.Of(offer.Channel)), Ticked: ticked})
}

func pageRefusal(w http.ResponseWriter, r *http.Request, refused limits.Refusal) {
	p := page{words: wordsFor(r, false)}
	switch refused.Status {
	case http.StatusNotFound:
		p.Problem = &p.BadLink
	case http.StatusServiceUnavailable:
		p.Problem = &p.Unavailable
	default:
		p.Problem = &p.BadRequest
	}
	if p.write(w, refused.Status) != nil {
		limits.Plain(w, r, refused)
	}
}

func (p page) write(w http.ResponseWriter, status int) error {
	p.Style = template.CSS(pageStyle)
	var out bytes.Buffer
	if err := pageTemplate.Execute(&out, p); err != nil {
		return err
	}
	for name, value := range map[string]string{
		"Content-Type": "text/html; charset=utf-8", "Content-Language": p.Lang, "Content-Security-Policy": pagePolicy,
		"Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex",
	} {
		w.Header().Set(name, value)
	}
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // the client has left
	return nil
}
