package twilio

import (
	"cmp"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

var (
	isTollFree  = lazyregexp.New(`^\+18(00|33|44|55|66|77|88)`).MatchString
	isShortCode = lazyregexp.New(`^\d{3,8}$`).MatchString
)

// Throughput implements provider.Queuer, by Twilio's published defaults.
func (p *Provider) Throughput(from string) provider.Throughput {
	switch from = withoutSpacings.Replace(cmp.Or(from, p.From)); {
	case from == "":
		return provider.Throughput{}
	case isService(from):
		return provider.Throughput{Sender: "each long code of a messaging service", PerSecond: 1}
	case isShortCode(from):
		return provider.Throughput{Sender: "a short code", PerSecond: 100}
	case isTollFree(from):
		return provider.Throughput{Sender: "a toll-free number", PerSecond: 3}
	case strings.HasPrefix(from, "+1"):
		return provider.Throughput{Sender: "a long code", PerSecond: 1}
	}
	return provider.Throughput{Sender: "a number or sender ID outside North America", PerSecond: 10}
}
