package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"blitiri.com.ar/go/spf"
	"github.com/emersion/go-msgauth/dmarc"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// domain is the checks of how a sender's mail is authenticated.
type domain struct {
	dns resolver
	// from is the sender's domain and then its parents.
	from []string
	// Authentication is all that there is to know only if the provider has told it.
	provider.Authentication
	providerAnswered bool
	// signer is the domain of a DKIM key that is in DNS, and hasSPF says that ReturnPath has a sound record.
	signer string
	hasSPF bool
}

func (t *trial) domainChecks() []check {
	d := &domain{dns: newResolver(t.live.DNS), from: provider.DomainsOf(t.sender.Address)}
	verified := func(ctx context.Context) (_ string, err error) {
		checker, ok := t.provider.(provider.DomainChecker)
		if !ok {
			return "", note(t.Email.Name + " cannot be asked whether " + d.from[0] + " is verified")
		}
		if d.Authentication, err = checker.CheckDomain(ctx, t.sender.Address); errors.Is(err, provider.ErrMayNotAsk) {
			return "", note(err.Error())
		} else if err != nil {
			return "", err
		}
		d.providerAnswered = d.Unverified == nil || len(d.Keys) > 0
		return d.Domain + " is verified", d.Unverified
	}
	return []check{t.check("domain", "", verified), t.check("SPF", "", d.checkSPF), t.check("DKIM", "", d.checkDKIM), t.check("DMARC", "", d.checkDMARC)}
}

// No record lists this address (RFC 5737), so judging it reads the whole of one, as for the last server that it names.
var unlisted = net.IPv4(192, 0, 2, 1)

func (d *domain) checkSPF(ctx context.Context) (string, error) {
	name := d.ReturnPath
	if name == "" && d.providerAnswered {
		return "", note("the return path is the provider's own, so SPF passes but only DKIM counts for DMARC")
	} else if name == "" {
		name = d.from[0]
	}
	result, why := spf.CheckHostWithSender(unlisted, name, "postmaster@"+name, spf.WithContext(ctx), spf.WithResolver(d.dns))
	record := strings.Join(withVersion(d.dns.asked[rooted(strings.ToLower(name))], "v=spf1"), ", ")
	_, includes := d.dns.asked[rooted(d.Include)]
	switch {
	case result == spf.TempError:
		return "", unanswered(name, why)
	case result == spf.None && d.ReturnPath == "":
		return "", note(name + " has no SPF record; add the one that your provider gives, unless it uses a return path of its own")
	case result == spf.None && d.Include == "":
		return "", errors.New(name + " has no SPF record; add the one that your provider gives")
	case result == spf.None:
		return "", fmt.Errorf("%s has no SPF record; add the TXT record: v=spf1 include:%s ~all", name, d.Include)
	case result == spf.PermError:
		return "", fmt.Errorf("receivers cannot use the SPF record of %s (%w): %s\nkeep one record, with at most 10 look-ups, each of a name that exists", name, why, record)
	case result == spf.Pass:
		return "", fmt.Errorf("the SPF record of %s lets anyone send as it: %s\nend it in ~all", name, record)
	case d.Include != "" && !includes:
		advice := fmt.Sprintf("the SPF record of %s lacks include:%s: %s\nadd that before its all", name, d.Include, record)
		if d.hasSPF = strings.Contains(record, "ip4:"); d.hasSPF {
			return "", note(advice + ", unless the addresses that it lists are the provider's")
		}
		return "", errors.New(advice)
	}
	d.hasSPF = true
	return name + " has " + record, nil
}

func withVersion(records []string, version string) []string {
	return slices.DeleteFunc(slices.Clone(records), func(record string) bool { return !strings.HasPrefix(strings.ToLower(record), version) })
}

// An empty p= is a key that has been revoked (RFC 6376 section 3.6.1).
var publicKey = lazyregexp.New(`(^|;)\s*p\s*=\s*[A-Za-z0-9+/]`)

func (d *domain) checkDKIM(ctx context.Context) (string, error) {
	if len(d.Keys) == 0 && d.providerAnswered {
		return "", errors.New("the provider does not sign for " + d.Domain + "; turn on DKIM for that domain there")
	} else if len(d.Keys) == 0 {
		return "", note("the provider did not name its key, so look for dkim=pass with " + d.from[0] + " in the message")
	}
	var unread error
	for _, name := range d.Keys {
		records, err := d.dns.texts(ctx, name)
		if slices.ContainsFunc(records, publicKey.MatchString) {
			_, d.signer, _ = strings.Cut(name, "._domainkey.")
			return name + " has a key", nil
		} else if err != nil {
			unread = err
		}
	}
	if unread != nil {
		return "", unread
	}
	return "", errors.New("there is no key at " + strings.Join(d.Keys, " or ") + "; add the DKIM records that the provider lists")
}

// checkDMARC finds the record as a receiver does (RFC 7489 section 6.6.3).
func (d *domain) checkDMARC(ctx context.Context) (string, error) {
	organization := d.from[len(d.from)-1]
	for _, owner := range slices.Compact([]string{d.from[0], organization}) {
		name := "_dmarc." + owner
		records, err := d.dns.texts(ctx, name)
		switch records = withVersion(records, "v=dmarc1"); {
		case err != nil:
			return "", err
		case len(records) > 1:
			return "", fmt.Errorf("%s has %d records, so receivers use none; keep one", name, len(records))
		case len(records) == 1:
			policy, err := dmarc.Parse(records[0])
			if err != nil {
				return "", fmt.Errorf("the record at %s is malformed (%w): %s\nthe least that will do is: v=DMARC1; p=none", name, err, records[0])
			}
			return name + " has " + records[0], d.checkAlignment(policy)
		}
	}
	return "", fmt.Errorf("%s has no DMARC record, which Gmail, Yahoo and Outlook require of bulk senders; add a TXT record at _dmarc.%s: v=DMARC1; p=none", d.from[0], organization)
}

func (d *domain) checkAlignment(policy *dmarc.Record) error {
	aligned := func(other string, mode dmarc.AlignmentMode) bool {
		return strings.EqualFold(other, d.from[0]) || mode != dmarc.AlignmentStrict && provider.Aligned(other, d.from[0])
	}
	if !d.providerAnswered || aligned(d.signer, policy.DKIMAlignment) || d.hasSPF && aligned(d.ReturnPath, policy.SPFAlignment) {
		return nil
	}
	advice := "mend those rows"
	if own := provider.DomainsOf(d.Domain)[0]; !aligned(own, policy.DKIMAlignment) && provider.Aligned(own, d.from[0]) {
		advice = "take adkim=s out of its record, or send from an address at " + own
	} else if !provider.Aligned(own, d.from[0]) {
		advice = "send from an address at " + provider.Organization(own)
	}
	return fmt.Errorf("mail from %s would fail DMARC, because neither SPF nor DKIM vouches for that domain; %s", d.from[0], advice)
}
