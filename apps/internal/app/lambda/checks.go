package lambda

import (
	"context"
	"errors"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
)

func (s *site) checkForQueueing(context.Context) error {
	var problems []error
	if s.queues[app.ExtractQueue] == nil {
		problems = append(problems, missingQueue(app.ExtractQueue))
	}
	if len(s.channelsWith(laneQueue)) == 0 {
		problems = append(problems, missingQueue(channel.Default))
	}
	return errors.Join(problems...)
}

func (s *site) checkForCrawling(context.Context) error { return s.platform().NoCrawler }

// checkForTicks needs the email provider's settings only if it has a log to settle calls from.
func (s *site) checkForTicks(ctx context.Context) error {
	err := s.checkForQueueing(ctx)
	if s.Providers.Email.HasLog && (s.queues[channel.Email] != nil || len(s.channelsWith(laneQueue)) == 0) {
		err = errors.Join(err, s.Providers.Missing(channel.Email))
	}
	return err
}

func (s *site) checkForSending(ctx context.Context) error {
	var problems []error
	channels := []string{s.Settings.Lane}
	if s.Settings.Lane == app.SinglesLane {
		channels = s.channelsWith(app.SinglesQueue)
		if len(channels) == 0 {
			problems = append(problems, missingQueue(app.SinglesLane+"_"+channel.Default))
		}
	} else if s.queues[s.Settings.Lane] == nil {
		problems = append(problems, missingQueue(s.Settings.Lane))
	}
	for _, ch := range channels {
		_, err := s.Provider(ctx, ch)
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}
