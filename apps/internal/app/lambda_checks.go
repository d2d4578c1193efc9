package app

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

func (s *lambdaSite) checkForQueueing(context.Context) error {
	var problems []error
	if s.queues.extract == nil {
		problems = append(problems, missingQueue(ExtractQueue))
	}
	if len(s.queues.lanes) == 0 {
		problems = append(problems, missingQueue(message.Email))
	}
	return errors.Join(problems...)
}

func (s *lambdaSite) checkForCrawling(context.Context) error { return s.queues.platform().NoCrawler }

// checkForTicks needs the email provider's settings only if it has a log to settle calls from.
func (s *lambdaSite) checkForTicks(ctx context.Context) error {
	err := s.checkForQueueing(ctx)
	if s.Providers.Email.HasLog && (s.queues.lanes[message.Email] != nil || len(s.queues.lanes) == 0) {
		err = errors.Join(err, s.Providers.Missing(message.Email))
	}
	return err
}

func (s *lambdaSite) checkForSending(ctx context.Context) error {
	var problems []error
	channels := []string{s.Settings.Lane}
	if s.Settings.Lane == InstantLane {
		if channels = slices.Sorted(maps.Keys(s.queues.instant)); len(channels) == 0 {
			problems = append(problems, missingQueue(InstantLane+"_"+message.Email))
		}
	} else if s.queues.lanes[s.Settings.Lane] == nil {
		problems = append(problems, missingQueue(s.Settings.Lane))
	}
	for _, channel := range channels {
		_, err := s.Provider(ctx, channel)
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}
