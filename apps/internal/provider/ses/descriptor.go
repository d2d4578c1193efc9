package ses

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

func init() {
	provider.Register(provider.Descriptor{Name: "ses", Channel: channel.Email, Configure: configure})
}

var (
	regionName = config.Matching("an AWS region, such as eu-west-1", `^[a-z]+(-[a-z]+)+-\d+$`)
	setName    = config.Matching("the name of an SES configuration set", `^[\w-]{1,64}$`)
)

func configure(lookup config.Lookup, host provider.Host) provider.Setup {
	url := lookup(config.Setting{Name: "SES_URL", Form: config.HTTPURL, Doc: "Another endpoint than the region's, such as a stand-in"})
	region := lookup(config.Setting{Name: "SES_REGION", Form: regionName, Doc: "Where the sender's domain is verified, if not in `AWS_REGION`"})
	set := lookup(config.Setting{Name: "SES_CONFIGURATION_SET", Form: setName, Doc: "The set that publishes delivery events"})
	topic := lookup(config.Setting{Name: "SES_TOPIC_ARN", Form: config.TopicARN, Doc: "The SNS topic that they go to. The gateway refuses its posts without this"})
	setup := provider.Setup{
		New: func(ctx context.Context) (provider.Provider, error) {
			account, err := host.AWS(ctx, arn.ARN{Service: "ses", Region: region}.String())
			return newProvider(host, account, url, set), err
		},
		Webhook: provider.Webhook{Read: WebhookReader(topic, host.Transport)},
	}
	if topic == "" {
		setup.NoEvents = errors.New("DRUMBEAT_SES_TOPIC_ARN is not set here")
	} else if set == "" {
		setup.NoEvents = errors.New("DRUMBEAT_SES_CONFIGURATION_SET is not set here")
	}
	return setup
}
