package app

import (
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/apns"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/fcm"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/push"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/twilio"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/webhook"
)

// channelProvider is called once the settings are known to be there. It makes no request.
func (a *App) channelProvider(channel string) (provider.Provider, error) {
	switch s := a.Settings; channel {
	case message.Push:
		return a.pushProvider()
	case message.SMS:
		return twilio.Provider{
			URL: s.TwilioURL, AccountSID: s.TwilioAccountSID, AuthToken: s.TwilioAuthToken, From: s.TwilioFrom,
			PublicURL: s.PublicURL, Transport: a.transport, Now: a.now,
		}, nil
	default:
		return webhook.Provider{URL: s.WebhookURL, Secret: s.WebhookSecret, Transport: a.transport, Now: a.now}, nil
	}
}

func (a *App) pushProvider() (_ provider.Provider, err error) {
	s, p := a.Settings, &push.Provider{}
	if s.APNsKey != "" {
		if p.APNs, err = apns.New(apns.Options{
			URL: s.APNsURL, Key: s.APNsKey, KeyID: s.APNsKeyID, TeamID: s.APNsTeamID, Topic: s.APNsTopic, Transport: a.transport, Now: a.now,
		}); err != nil {
			return nil, config.Invalid("APNS_KEY", err)
		}
	}
	if s.FCMCredentials != "" {
		if p.FCM, err = fcm.New(fcm.Options{URL: s.FCMURL, Credentials: s.FCMCredentials, Transport: a.transport, Now: a.now}); err != nil {
			return nil, config.Invalid("FCM_CREDENTIALS", err)
		}
	}
	return p, nil
}

// channelWebhooks is by the last part of the path. It must not need the settings for sending.
func (a *App) channelWebhooks() map[string]provider.WebhookReader {
	return map[string]provider.WebhookReader{"twilio": twilio.WebhookReader(a.Settings.TwilioAuthToken, a.Settings.PublicURL)}
}
