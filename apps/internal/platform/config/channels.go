package config

import "errors"

// Channels is the settings of the providers of push, SMS and the webhook channel.
type Channels struct {
	// APNsKey is PEM and FCMCredentials is JSON, however they were given.
	APNsKey, APNsKeyID, APNsTeamID, APNsTopic, APNsURL string
	FCMCredentials, FCMURL                             string

	TwilioAccountSID, TwilioAuthToken, TwilioFrom, TwilioURL string

	WebhookURL, WebhookSecret string
}

var (
	appleID    = matching("an ID of 10 capitals and digits, as Apple's developer site shows it", `^[A-Z0-9]{10}$`)
	bundleID   = matching("an app's bundle ID, such as com.example.app", `^[\w.-]{1,200}$`)
	accountSID = matching("an account SID, which is AC and 32 hex digits", `^AC[0-9a-fA-F]{32}$`)
	smsSender  = matching("a number such as +15005550006, a short code, a sender ID of up to 11 characters, or a messaging service's SID",
		`^(\+[\d ().-]{5,25}|[\w &+.-]{1,11}|MG[0-9a-fA-F]{32})$`)
)

func loadChannels(env *environment) Channels {
	return Channels{
		APNsKey:    env.keyFile("APNS_KEY", asPEM, "the text of a .p8 file, from -----BEGIN PRIVATE KEY----- on"),
		APNsKeyID:  env.text("APNS_KEY_ID", "", appleID),
		APNsTeamID: env.text("APNS_TEAM_ID", "", appleID),
		APNsTopic:  env.text("APNS_TOPIC", "", bundleID),
		APNsURL:    env.text("APNS_URL", "https://api.push.apple.com", httpURL),

		FCMCredentials: env.keyFile("FCM_CREDENTIALS", asServiceAccount, "the text of a service account's JSON file, which has a private_key"),
		FCMURL:         env.text("FCM_URL", "https://fcm.googleapis.com", httpURL),

		TwilioAccountSID: env.text("TWILIO_ACCOUNT_SID", "", accountSID),
		TwilioAuthToken:  env.secret("TWILIO_AUTH_TOKEN", oneWord),
		TwilioFrom:       env.text("TWILIO_FROM", "", smsSender),
		TwilioURL:        env.text("TWILIO_URL", "https://api.twilio.com", httpURL),

		WebhookURL:    env.secret("WEBHOOK_URL", httpURL),
		WebhookSecret: env.secret("WEBHOOK_SECRET", webhookSecret),
	}
}

func (c Channels) wantsAPNs() bool { return c.APNsKey+c.APNsKeyID+c.APNsTeamID+c.APNsTopic != "" }

// wanted reports whether anything has been set that only sending on a channel would need.
func (c Channels) wanted(channel string) bool {
	switch channel {
	case "push":
		return c.wantsAPNs() || c.FCMCredentials != ""
	case "sms":
		return c.TwilioAccountSID+c.TwilioFrom != "" // the gateway needs the token too
	}
	return channel == "webhook" && c.WebhookURL+c.WebhookSecret != ""
}

// require reports the settings that sending on a channel needs and that are unset.
func (c Channels) require(channel string) error {
	var problems []error
	need := func(value, name, what string) {
		if value == "" {
			problems = append(problems, Missing(name, what))
		}
	}
	switch {
	case channel == "push" && c.wantsAPNs():
		need(c.APNsKey, "APNS_KEY", "the text of the .p8 file from Apple")
		need(c.APNsKeyID, "APNS_KEY_ID", "that key's ID")
		need(c.APNsTeamID, "APNS_TEAM_ID", "your Apple team's ID")
		need(c.APNsTopic, "APNS_TOPIC", "your app's bundle ID, such as com.example.app")
	case channel == "push":
		need(c.FCMCredentials, "FCM_CREDENTIALS", "a Firebase service account's JSON, or set "+prefix+"APNS_KEY, or both")
	case channel == "sms":
		need(c.TwilioAccountSID, "TWILIO_ACCOUNT_SID", "your Twilio account's SID, which starts with AC")
		need(c.TwilioAuthToken, "TWILIO_AUTH_TOKEN", "that account's auth token")
	case channel == "webhook":
		need(c.WebhookURL, "WEBHOOK_URL", "the endpoint that is to take the messages")
		need(c.WebhookSecret, "WEBHOOK_SECRET", "whsec_ followed by the output of: openssl rand -base64 32")
	default:
		return errors.New(channel + " is not a channel")
	}
	return errors.Join(problems...)
}
