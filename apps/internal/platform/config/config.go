// Package config reads the settings from the environment.
package config

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"
)

// Settings holds every setting; docs/reference/settings.md describes them.
type Settings struct {
	DatabaseURL       string
	AudienceURL       string
	Contacts, Devices string
	RedisURL          string
	Deployment        string
	// These are as they were typed.
	AllowRecipients, FrequencyCap, DomainPace string

	Email
	Channels
	// Lanes is by channel. Lane names the one that a sender on Lambda takes.
	Lanes              map[string]Lane
	Lane               string
	InstantConcurrency int
	// SMSRegion is the country of a phone number that has no country code.
	SMSRegion string

	// PublicURL has no slash at its end.
	PublicURL string
	Secret    string
	// ConsoleTestSends is read only by the gateway on Lambda.
	ConsoleTestSends bool

	SlackWebhookURL string
	EventsTopicARN  string
	EventsURL       string
	EventsSecret    string
	ResultsBucket   string

	BatchSize       int
	RetryDelay      time.Duration
	MaxAttempts     int
	SendTimeout     time.Duration
	Settle          time.Duration
	SnapshotTimeout time.Duration
	// Retention is zero for ever.
	Retention time.Duration

	Crawl Crawl

	ExtractQueueURL string

	LogLevel slog.Level

	// Secrets are the values that no log may show.
	Secrets []string
	// Unknown names the DRUMBEAT_ variables that mean nothing, which are likely typos.
	Unknown []string
}

// SecretReader returns the value that a Secrets Manager ARN names.
type SecretReader func(ctx context.Context, arn string) (string, error)

// Load reads settings from environ, in the form of os.Environ. Its error names every bad one.
func Load(ctx context.Context, environ []string, readSecret SecretReader) (Settings, error) {
	env := newEnvironment(environ, func(arn string) (string, error) { return readSecret(ctx, arn) })
	s := Settings{
		DatabaseURL:     env.secret("DATABASE_URL", anything),
		AudienceURL:     env.secret("AUDIENCE_URL", anything),
		Contacts:        env.text("CONTACTS", "drumbeat_contacts", tableName),
		Devices:         env.text("DEVICES", "drumbeat_devices", tableName),
		RedisURL:        env.secret("REDIS_URL", anything),
		Deployment:      env.text("DEPLOYMENT", "default", deploymentName),
		AllowRecipients: env.text("ALLOW_RECIPIENTS", "", anything),
		FrequencyCap:    env.text("FREQUENCY_CAP", "off", anything),
		DomainPace:      env.text("DOMAIN_PACE", "", anything),

		Email:              loadEmail(env),
		Channels:           loadChannels(env),
		Lanes:              loadLanes(env),
		Lane:               env.text("LANE", "email", oneOf("email", "push", "sms", "webhook", "instant")),
		InstantConcurrency: env.number("INSTANT_CONCURRENCY", 32, 1, 256),
		SMSRegion:          strings.ToUpper(env.text("SMS_REGION", "", anything)),

		PublicURL: strings.TrimRight(env.text("PUBLIC_URL", "", linkBase), "/"),
		Secret:    env.secret("SECRET", anything),

		ConsoleTestSends: env.text("CONSOLE_TEST_SENDS", "false", oneOf("true", "false")) == "true",

		SlackWebhookURL: env.secret("SLACK_WEBHOOK_URL", httpURL),
		EventsTopicARN:  env.text("EVENTS_TOPIC_ARN", "", topicARN),
		EventsURL:       env.secret("EVENTS_URL", httpURL),
		EventsSecret:    env.secret("EVENTS_SECRET", webhookSecret),
		ResultsBucket:   env.text("RESULTS_BUCKET", "", bucketName),

		BatchSize:       env.number("BATCH_SIZE", 1000, 1, 1000),
		RetryDelay:      env.duration("RETRY_DELAY", 3*time.Minute, time.Millisecond, 12*time.Hour),
		MaxAttempts:     env.number("MAX_ATTEMPTS", 3, 1, 100),
		SendTimeout:     env.duration("SEND_TIMEOUT", 20*time.Second, time.Millisecond, 10*time.Minute),
		Settle:          env.duration("SETTLE", 30*time.Minute, 0, 12*time.Hour),
		SnapshotTimeout: env.duration("SNAPSHOT_TIMEOUT", 14*time.Minute, time.Millisecond, 24*time.Hour),
		Retention:       env.retention("RETENTION", 400*day),

		Crawl: loadCrawl(env),

		ExtractQueueURL: env.text("EXTRACT_QUEUE_URL", "", httpURL),
	}
	level := env.text("LOG_LEVEL", "info", oneOf("debug", "info", "warn", "error"))
	_ = s.LogLevel.UnmarshalText([]byte(level)) // oneOf has reported a bad one
	if env.lookup("DATABASE_URL") == "" {
		env.problems = append(env.problems, Missing("DATABASE_URL", "your PostgreSQL, such as postgres://user:password@host:5432/app"))
	}
	s.Secrets, s.Unknown = env.secrets, env.unread()
	return s, errors.Join(env.problems...)
}
