package ses

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/sesv2"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

var _ provider.Checker = (*Provider)(nil)

// CheckSending implements provider.Checker. It cannot tell whether a sender is verified, or whether the role may send.
func (p *Provider) CheckSending(ctx context.Context) error {
	if err := p.checkConfigurationSet(ctx); err != nil {
		return err
	}
	seen, recorded := p.record()
	account, err := p.api.GetAccount(ctx, &sesv2.GetAccountInput{}, recorded)
	switch {
	case err != nil:
		return explain(seen, "GetAccount", err)
	case !account.SendingEnabled:
		return fmt.Errorf("sending is paused for this account in %s; see the account dashboard in the SES console", p.region)
	case !account.ProductionAccessEnabled:
		return fmt.Errorf("the account is in the SES sandbox in %s, so it sends only to verified addresses; ask AWS for production access, or check DRUMBEAT_SES_REGION", p.region)
	}
	return nil
}

func (p *Provider) checkConfigurationSet(ctx context.Context) error {
	if p.configurationSet == "" {
		return nil
	}
	seen, recorded := p.record()
	_, err := p.api.GetConfigurationSet(ctx, &sesv2.GetConfigurationSetInput{ConfigurationSetName: &p.configurationSet}, recorded)
	if seen.Answer != nil && seen.Answer.Status == http.StatusOK { // it exists, whatever the body says
		return nil
	} else if seen.Answer != nil && (seen.Answer.Status == http.StatusNotFound || seen.Answer.Status == http.StatusBadRequest) {
		return fmt.Errorf("there is no configuration set %s in %s; check DRUMBEAT_SES_CONFIGURATION_SET and DRUMBEAT_SES_REGION", p.configurationSet, p.region)
	}
	return explain(seen, "GetConfigurationSet", err)
}

func explain(seen *provider.Recorder, action string, err error) error {
	switch {
	case !seen.Made:
		return fmt.Errorf("cannot sign a request to SES; check the AWS credentials: %w", err)
	case seen.Answer == nil:
		return errors.New("cannot reach SES: " + seen.Failure.Reason + "; check the network, DRUMBEAT_SES_REGION and DRUMBEAT_SES_URL")
	case seen.Answer.Status == http.StatusForbidden:
		return fmt.Errorf("SES refused the check; see that the AWS credentials are right and may call ses:%s: %w", action, err)
	}
	return fmt.Errorf("the check got no verdict; try again, and check DRUMBEAT_SES_URL: %w", err)
}
