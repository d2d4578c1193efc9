package ses

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sesv2"
	"github.com/aws/aws-sdk-go-v2/service/sesv2/types"
	"github.com/aws/smithy-go"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox/sesbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
)

// moto has neither SendBulkEmail nor GetAccount in version 2 of the API. So it judges the
// configuration set directly, and each entry of a call as a SendEmail that the stand-in passes on.
func TestAgainstMoto(t *testing.T) {
	t.Parallel()
	config, url := testenv.AWS(t)
	ctx, moto, name := t.Context(), sesv2.NewFromConfig(config), strings.ToLower(rand.Text())
	direct := providerAt(url)
	direct.configurationSet = name

	box := &sesbox.Server{}
	box.OnMessage(func(m sesbox.Message) sesbox.Refusal {
		_, err := moto.SendEmail(ctx, &sesv2.SendEmailInput{
			FromEmailAddress: &m.From, Destination: &types.Destination{ToAddresses: []string{m.To}},
			Content: &types.EmailContent{Simple: &types.Message{Subject: &types.Content{Data: &m.Subject}, Body: &types.Body{Text: &types.Content{Data: &m.Text}}}},
		})
		if refusal, ok := errors.AsType[smithy.APIError](err); ok {
			return sesbox.Refusal{Status: 400, Code: refusal.ErrorCode(), Message: refusal.ErrorMessage()}
		} else if err != nil {
			t.Error(err)
		}
		return sesbox.Refusal{}
	})
	content := greeting
	content.From = "소식 <news@" + name + ".example.com>"
	relayed, call := serve(t, box), newCall(t, content, 0, 2)

	if err := direct.checkConfigurationSet(ctx); err == nil || !strings.Contains(err.Error(), "there is no configuration set") {
		t.Errorf("before the set exists: %v", err)
	}
	if got := relayed.Send(ctx, call)[0]; got.Verdict != provider.CampaignFault {
		t.Errorf("before the sender is verified: %+v", got)
	}
	_, noSet := moto.CreateConfigurationSet(ctx, &sesv2.CreateConfigurationSetInput{ConfigurationSetName: &name})
	_, noIdentity := moto.CreateEmailIdentity(ctx, &sesv2.CreateEmailIdentityInput{EmailIdentity: new(name + ".example.com")})
	if err := errors.Join(noSet, noIdentity, direct.checkConfigurationSet(ctx)); err != nil {
		t.Fatal(err)
	}
	if got := relayed.Send(ctx, call); got[0].Verdict != provider.Accepted || got[1].Verdict != provider.Accepted {
		t.Errorf("got %+v", got)
	}
}
