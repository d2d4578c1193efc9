package operate

import (
	"net/mail"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// NamesAccounts is false for a campaign that goes through the default account alone.
func (p *Plan) NamesAccounts() bool {
	return !slices.Equal(p.Accounts, []string{config.DefaultAccount})
}

// warnOfAccounts says which of the campaign's accounts could not send it, or not well.
func (o *Operator) warnOfAccounts(p *Plan) {
	ch := p.Definition.Channel
	for _, name := range p.Accounts {
		account, err := o.Providers.Named(name)
		if err != nil {
			p.warnIf(true, "%v", err)
			continue
		}
		unset := account.Missing(ch)
		if p.noSecrets {
			unset = nil
		}
		if p.NamesAccounts() || len(o.Providers.Accounts) > 1 {
			p.warnIf(unset != nil, "the account %s would not send it from here: %v", name, unset)
		} else {
			// Plans are often made where the one email key is not kept.
			p.warnIf(unset != nil && ch != channel.Default, "nothing would send it from here: %v", unset)
		}
		if ch == channel.Email {
			p.warnOfEmailAccount(account)
		}
	}
	p.warnIf(len(p.Accounts) > 1 && p.Message.StoredTemplate() != "",
		"it cannot fail over, because only its first account, %s, sends a provider's stored template; while that is held, the run waits", p.Accounts[0])
}

func (p *Plan) warnOfEmailAccount(account *provider.Account) {
	own := account.Email.Domain
	for _, domain := range senderDomains(p.Variants) {
		p.warnIf(own != "" && !provider.Aligned(domain, own), "the sender's domain %s does not suit the account %s, which sends for %s, so the mail would fail DMARC; "+
			"send from an address at %s, or name another account", domain, account.Name, own, provider.Organization(own))
	}
	var whose string
	if p.NamesAccounts() {
		whose = "for the account " + account.Name + ", "
	}
	noEvents := account.Email.NoEvents
	p.warnIf(p.hasCanary() && noEvents != nil && !p.noSecrets, "%s%v; if that is so of the gateway too, the canary gets no events and waits for drumbeat resume", whose, noEvents)
}

// senderDomains lists those of every variant and language, each once.
func senderDomains(variants []message.Variant) (domains []string) {
	var languages []*message.Message
	for _, variant := range variants {
		languages = append(languages, variant.Languages()...)
	}
	for _, language := range languages {
		if sender, err := mail.ParseAddress(language.From); err == nil { // a stored template may have its own
			domains = append(domains, provider.DomainsOf(sender.Address)[0])
		}
	}
	slices.Sort(domains)
	return slices.Compact(domains)
}
