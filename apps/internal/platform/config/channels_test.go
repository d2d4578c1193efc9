package config

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"
	"testing"
)

func TestAKeyFileReadsTheSameHoweverItWasPasted(t *testing.T) {
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte(strings.Repeat("not a key ", 14))}))
	const account = `{"private_key": "a\nb"}`
	inBase64 := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, pasted := range [][2]string{
		{key, account}, {inBase64(key), inBase64("\uFEFF" + account)}, {arn + key, arn + account},
		{`"` + strings.ReplaceAll(key, "\n", `\n`) + `"`, "'" + account + "'"},
		{strings.ReplaceAll(key, "\n", " "), account}, {strings.ReplaceAll(key, "\n", "\r\n"), account + "\r\n"},
	} {
		s, err := Load(t.Context(), []string{"DRUMBEAT_DATABASE_URL=x", "DRUMBEAT_APNS_KEY=" + pasted[0], "DRUMBEAT_FCM_CREDENTIALS=" + pasted[1]},
			func(_ context.Context, name string) (string, error) { return strings.TrimPrefix(name, arn), nil })
		if err != nil || s.APNsKey != key || s.FCMCredentials != account || !slices.Contains(s.Secrets, key) {
			t.Errorf("%q gives %q, %q, %v", pasted, s.APNsKey, s.FCMCredentials, err)
		}
	}
}

func TestAChannelsBadOrMissingSettingIsNamed(t *testing.T) {
	for _, entry := range []string{"APNS_KEY=/keys/T0P5ECRET.p8", `FCM_CREDENTIALS={"api_key":"T0P5ECRET"}`, "APNS_KEY_ID=1", "TWILIO_ACCOUNT_SID=SK1", "WEBHOOK_SECRET=T0P5ECRET"} {
		name, _, _ := strings.Cut(entry, "=")
		if _, err := load(t, prefix+entry); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "T0P5ECRET") {
			t.Errorf("%s gives %v", entry, err)
		}
	}
	s, _ := load(t, "DRUMBEAT_APNS_TOPIC=com.example.app", "DRUMBEAT_TWILIO_AUTH_TOKEN=for-the-gateway")
	for channel, name := range map[string]string{"push": "APNS_TEAM_ID", "sms": "TWILIO_ACCOUNT_SID", "webhook": "WEBHOOK_URL"} {
		if err := s.RequireProvider(channel); err == nil || !strings.Contains(err.Error(), name) || s.Wants(channel) != (channel == "push") {
			t.Errorf("%s: wanted %t, %v", channel, s.Wants(channel), err)
		}
	}
}
