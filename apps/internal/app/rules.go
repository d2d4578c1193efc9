package app

import (
	"errors"
	"net/netip"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/fetch"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/filter"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

// Each message that counts is an entry in Redis, which a script reads for a whole batch.
const highestCap = 1000

// rules is the settings that say who is sent to and how fast, and where the crawler may go.
type rules struct {
	allowed      *filter.Allowed
	frequencyCap pace.Pace
	domainPaces  pace.Domains
	crawlAllowed []netip.Prefix
}

func (a *App) parseRules() error {
	var problems []error
	check := func(name string, err error) {
		if err != nil {
			problems = append(problems, config.Invalid(name, err))
		}
	}
	s := a.Settings
	var err error
	a.Paces = map[string]pace.Pace{}
	for _, channel := range message.Channels {
		a.Paces[channel], err = pace.Parse(s.Lanes[channel].Pace)
		check(s.Lanes[channel].PaceName, err)
	}
	if s.SMSRegion != "" && !message.IsRegion(s.SMSRegion) {
		check("SMS_REGION", errors.New("write a country's two letters, such as KR or US"))
	}
	a.allowed, err = filter.ParseAllowed(s.AllowRecipients)
	check("ALLOW_RECIPIENTS", err)
	a.domainPaces, err = pace.ParseDomains(s.DomainPace)
	check("DOMAIN_PACE", err)
	a.crawlAllowed, err = fetch.ParseNetworks(s.Crawl.Allow)
	check("CRAWL_ALLOW", err)
	if a.frequencyCap, err = pace.Parse(s.FrequencyCap); err != nil || a.frequencyCap.Count > highestCap {
		check("FREQUENCY_CAP", errors.New("write up to 1000 messages and a period, such as 3/24h or 5/7d, or off"))
	} else if !a.frequencyCap.Off() && s.RedisURL == "" {
		check("FREQUENCY_CAP", errors.New("the counts are kept in Redis; set DRUMBEAT_REDIS_URL, or unset the cap"))
	}
	return errors.Join(problems...)
}

// filters lists the rules in the order in which they give their reasons. The cap
// comes after quiet hours, so that people are judged when their message would go.
func (a *App) filters() (filters []filter.Filter) {
	if a.allowed != nil {
		filters = append(filters, a.allowed)
	}
	domains := &filter.BlockedDomains{Sources: []filter.DomainSource{filter.DomainTable(a.Ledger.Pool)}, Now: a.now}
	if inRedis, err := a.RedisDomains(); err == nil {
		domains.Sources = append(domains.Sources, inRedis.Domains)
	}
	filters = append(filters, domains, filter.Consent(a.Consent.Refusals), filter.LiveDevices(a.Consent.SuppressedAmong), filter.Quiet(a.now))
	if quota := a.quota(); quota != nil {
		filters = append(filters, quota)
	}
	return filters
}

func (a *App) quota() filter.Quota {
	if a.frequencyCap.Off() {
		return nil
	}
	return filter.FrequencyCap{Redis: a.redis, Limit: a.frequencyCap, Deployment: a.Settings.Deployment, Now: a.now}
}

// RedisDomains returns the blocklist in Redis, or an error when no Redis is set.
func (a *App) RedisDomains() (filter.RedisDomains, error) {
	if a.redis == nil {
		return filter.RedisDomains{}, config.Missing("REDIS_URL", "the Redis that holds "+filter.RedisKey)
	}
	return filter.RedisDomains{Redis: a.redis, Pool: a.Ledger.Pool}, nil
}
