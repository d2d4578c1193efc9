package config

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

const arn = "arn:aws:secretsmanager:us-east-1:123456789012:secret:"

func load(t *testing.T, environ ...string) (Settings, error) {
	return Load(t.Context(), append([]string{"DRUMBEAT_DATABASE_URL=postgres://app:hunter2hunter2@127.0.0.1/app"}, environ...),
		func(_ context.Context, name string) (string, error) {
			value, ok := map[string]string{arn + "key": "key-from-aws\n", arn + "json": `{"key":"x"}`}[name]
			if !ok {
				return "", errors.New("access denied")
			}
			return value, nil
		})
}

func TestDefaults(t *testing.T) {
	s, err := load(t, "DRUMBEAT_PACE=", "DRUMBEAT_PACEE=off")
	if err != nil || s.Lanes["email"].Pace != "1000/5s" || s.BatchSize != 1000 || s.Lanes["email"].Concurrency != 1 || s.MaxAttempts != 3 ||
		s.RetryDelay != 3*time.Minute || s.SendTimeout != 20*time.Second || s.Settle != 30*time.Minute {
		t.Errorf("%+v, %v", s, err)
	}
	if !slices.Equal(s.Unknown, []string{"DRUMBEAT_PACEE"}) || !slices.Contains(s.Secrets, "hunter2hunter2") {
		t.Errorf("unknown %q, secrets %q", s.Unknown, s.Secrets)
	}
}

func TestEveryBadSettingIsNamedAndNoSecretShown(t *testing.T) {
	bad := []string{
		"DRUMBEAT_DATABASE_URL=", "DRUMBEAT_BATCH_SIZE=1001", "DRUMBEAT_CONCURRENCY=0", "DRUMBEAT_RETRY_DELAY=180",
		"DRUMBEAT_MAILGUN_URL=api.mailgun.net", "DRUMBEAT_SLACK_WEBHOOK_URL=hooks/T0P5ECRET", "DRUMBEAT_EMAIL_PROVIDER=pigeon",
		"DRUMBEAT_CONTACTS=users; drop table users", "DRUMBEAT_EVENTS_SECRET=T0P5ECRET", "DRUMBEAT_RESULTS_BUCKET=s3://x",
		"DRUMBEAT_MAILGUN_API_KEY=" + arn + "json", "DRUMBEAT_REDIS_URL=" + arn + "absent", "DRUMBEAT_LOG_LEVEL=loud",
	}
	_, err := load(t, bad...)
	if err == nil || strings.Contains(err.Error(), "T0P5ECRET") {
		t.Fatal(err)
	}
	for _, entry := range bad {
		if name, _, _ := strings.Cut(entry, "="); !strings.Contains(err.Error(), name) {
			t.Errorf("%s is not named in:\n%v", name, err)
		}
	}
}

func TestASecretMayBeAnARN(t *testing.T) {
	s, err := load(t, "DRUMBEAT_MAILGUN_API_KEY="+arn+"key")
	if err != nil || s.MailgunAPIKey != "key-from-aws" || !slices.Contains(s.Secrets, "key-from-aws") {
		t.Errorf("%+v, %v", s, err)
	}
}
