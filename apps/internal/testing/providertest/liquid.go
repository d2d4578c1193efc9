package providertest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// randomLiquid nests branches and loops around texts that a provider might act on.
func randomLiquid(r *rand.Rand, depth int, texts []string) (source string) {
	for range 1 + r.IntN(3) {
		inner := func() string { return randomLiquid(r, depth-1, texts) }
		switch kind := r.IntN(7); {
		case depth == 0 || kind > 3:
			source += texts[r.IntN(len(texts))]
		case kind == 0:
			source += fmt.Sprintf("{%% if n > %d %%}%s{%% else %%}%s{%% endif %%}", r.IntN(3), inner(), inner())
		case kind == 1:
			source += fmt.Sprintf("{%% unless n == %d %%}%s{%% endunless %%}", r.IntN(3), inner())
		case kind == 2:
			source += "{% for i in (1..n) %}{{ i }}" + inner() + "{% endfor %}"
		default:
			source += "{% capture c %}" + inner() + "{% endcapture %}{{ c }}"
		}
	}
	return source
}

// liquid is a property: what a call delivers to each person is their message as it is rendered alone.
func (t testCase) liquid() {
	seeds, size := 3, min(people, t.Provider.CallLimit())
	if t.Channel == channel.Email {
		seeds, size = 30, 6
	}
	for seed := range seeds {
		r := rand.New(rand.NewPCG(uint64(seed), 18))
		texts := []string{"{{ name }}", "{{ name | upcase }}", `{{ "{" }}`, `{{ "{{" }}x}}`, "%", "recipient.v0% ", "안녕 "}
		content := message.Content{Subject: "S" + randomLiquid(r, 1, texts) + ".", Text: "{{ n | plus: 0 }}" + randomLiquid(r, 1, texts) + "."}
		if t.Channel == channel.Email {
			texts = append(texts, "<p>A paragraph that is long enough to be worth sharing.</p>\n", `<a href="https://example.com/{{ n }}">Read</a>`, "<li>x</li>\n")
			if content.HTML = "<p>{{ n | plus: 0 }}</p>" + randomLiquid(r, 3, texts); seed%2 == 0 {
				content.Text = ""
			}
		}
		call := t.Call(t, content, seed*size, size)
		m := call.Message
		var alone [][]string
		for i := range call.Recipients {
			data := message.DataOf(map[string]json.RawMessage{
				"n": provider.JSON(i % 4), "name": provider.JSON([]string{"Ada", "<b>{{x}}%recipient.v0%\\&"}[i%2]),
			})
			// A message of their own shares no shape with the others'.
			own := t.Call(t, content, 0, 1)
			t.render(own.Message, &own.Recipients[0], data)
			shared, person := own.Message.Shared(own.Recipients), own.Recipients[0]
			alone = append(alone, []string{shared.Subject.Render(person), shared.Text.Render(person), shared.HTML.Render(person)})
			t.render(m, &call.Recipients[i], data)
		}
		call.Message = m.Shared(call.Recipients)
		t.wantAll(t.Provider.Send(t.Context(), call), provider.Accepted)
		lines := strings.NewReplacer("\r\n", "\n")
		for i, person := range call.Recipients {
			copies := t.copiesFor(person)
			if len(copies) != 1 || !slices.Equal([]string{copies[0].Subject, lines.Replace(copies[0].Text), lines.Replace(copies[0].HTML)}, alone[i]) {
				t.Fatalf("seed %d, person %d:\ngot  %q\nwant %q", seed, i, copies, alone[i])
			}
		}
	}
}

func (t testCase) render(m *message.Message, r *message.Recipient, data message.Data) {
	r.Values = m.NewValues()
	m.Lay(r.Values, data)
	if err := m.NewRenderer(time.Time{}, func(string) *time.Location { return nil }).Render(r); err != nil {
		t.Fatal(err)
	}
}
