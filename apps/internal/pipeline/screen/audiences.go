package screen

import (
	"context"
	"errors"
	"fmt"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/experiment"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
)

// Split returns a campaign's division among its variants and its holdout.
func (s *Screener) Split(ctx context.Context, d campaign.Definition) (experiment.Split, error) {
	pseudonyms, err := s.Consent.Pseudonyms(ctx)
	if err != nil {
		return experiment.Split{}, err
	}
	return experiment.NewSplit(d, pseudonyms.OfContent(fmt.Sprint("campaign ", d.CampaignID))), nil
}

// Chooser makes a step's followers an audience.
func (s *Screener) Chooser(followers *ledger.Followers) audience.Chooser {
	return func(ctx context.Context, do func(userIDs []string, skip string) error) error {
		pseudonyms, err := s.Consent.Pseudonyms(ctx)
		if err == nil {
			err = followers.Each(ctx, pseudonyms, do)
		}
		if errors.Is(err, ledger.ErrUntracked) {
			return audience.Fault(err.Error())
		}
		return err
	}
}
