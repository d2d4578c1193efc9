package app

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/notify"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/config"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/outbox"
)

// The files of twenty million people take minutes to write.
const resultsTimeout = 10 * time.Minute

func (a *App) courier(ctx context.Context) (*outbox.Courier, error) {
	s := a.Settings
	routes := map[outbox.Destination]outbox.Route{outbox.ToSlack: {Sink: a.slack()}}
	if s.EventsURL != "" {
		routes[outbox.ToWebhook] = outbox.Route{Sink: outbox.Webhook{URL: s.EventsURL, Secret: a.EventsSecret, Client: a.httpClient(), Now: a.now}}
	}
	if s.EventsTopicARN != "" {
		client, err := a.aws.sns(ctx, s.EventsTopicARN)
		if err != nil {
			return nil, config.Invalid("EVENTS_TOPIC_ARN", err)
		}
		routes[outbox.ToTopic] = outbox.Route{Sink: outbox.Topic{ARN: s.EventsTopicARN, Client: client}}
	}
	if s.ResultsBucket != "" {
		client, err := a.aws.s3(ctx)
		if err != nil {
			return nil, config.Invalid("RESULTS_BUCKET", err)
		}
		routes[outbox.ToResults] = outbox.Route{Sink: notify.Results{Ledger: a.Ledger, S3: client, Bucket: s.ResultsBucket}, Timeout: resultsTimeout}
	}
	return &outbox.Courier{Pool: a.Ledger.Pool, Routes: routes, Now: a.now, Log: a.logFor("outbox")}, nil
}

func (a *App) slack() outbox.Sink {
	if a.Settings.SlackWebhookURL == "" {
		return outbox.Log{Logger: a.logFor("outbox")}
	}
	return outbox.Slack{URL: a.Settings.SlackWebhookURL, Client: a.httpClient()}
}

// EventsSecret returns the key that signs webhook events.
func (a *App) EventsSecret(ctx context.Context) (string, error) {
	if a.Settings.EventsSecret != "" {
		return a.Settings.EventsSecret, nil
	}
	return a.Ledger.EventsSecret(ctx)
}
