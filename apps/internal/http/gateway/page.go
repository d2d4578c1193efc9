package gateway

import (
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
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/render"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/consent"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = template.Must(template.New("page").Parse(pageSource))
	pagePolicy   = "default-src 'none'; style-src " + render.Hash(pageStyle) +
		"; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

// boxName is short whatever the topic, so that the form of a full page is within the limit on bodies.
func boxName(kind consent.Kind) string {
	sum := sha256.Sum256([]byte(kind.Topic))
	return kind.Channel + "." + base64.RawURLEncoding.EncodeToString(sum[:12])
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

func showRefusal(w http.ResponseWriter, r *http.Request, refused limits.Refusal) {
	p := page{words: wordsFor(r, false)}
	problems := map[int]*problem{http.StatusNotFound: &p.BadLink, http.StatusServiceUnavailable: &p.Unavailable}
	p.Problem = cmp.Or(problems[refused.Status], &p.BadRequest)
	if err := p.write(w, refused.Status); err != nil {
		limits.Plain(w, r, refused)
	}
}

func (p page) write(w http.ResponseWriter, status int) error {
	p.Style = template.CSS(pageStyle)
	return render.Page(w, status, map[string]string{
		"Content-Type": "text/html; charset=utf-8", "Content-Language": p.Lang, "Content-Security-Policy": pagePolicy, "Referrer-Policy": "no-referrer",
	}, pageTemplate, p)
}
