package lambda

import (
	"context"
	"errors"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/metrics"
)

// tick does the chores in their order, within the function's time.
func (s *site) tick(ctx context.Context) error {
	if err := s.checkSchema(ctx); err != nil {
		return err
	}
	var errs []error
	var scheduleErr error
	scheduled := make(chan struct{})
	for _, kind := range app.ChoreOrder {
		switch kind {
		case app.Schedule:
			go func() {
				defer close(scheduled)
				scheduleErr = s.steps.Do(ctx, kind)
			}()
			select {
			case <-scheduled:
			case <-time.After(s.function.tickPatience):
			}
		case app.Settle:
			// It may take all the time that is left, so the alarms get their figures first.
			<-scheduled
			errs = append(errs, scheduleErr, s.publishHealth(ctx), s.settle(ctx))
		case app.Deliver:
			s.tryOutbox(ctx, outboxTry)
		default:
			errs = append(errs, s.steps.Do(ctx, kind))
		}
	}
	return errors.Join(errs...)
}

func (s *site) settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, timeLeft(ctx, time.Hour)-outboxTry)
	defer cancel()
	return unlessOutOfTime(ctx, s.steps.Do(ctx, app.Settle))
}

// publishHealth is also the heartbeat: while Ticks is missing, so is all that the other alarms watch.
func (s *site) publishHealth(ctx context.Context) error {
	health, err := s.Report.System.Health(ctx)
	if err != nil {
		return err
	}
	s.publish("", metrics.Count("Ticks", 1), metrics.Count("OpenDeadLetters", health.OpenDeadLetters),
		metrics.Count("FailingDeliveries", health.FailingDeliveries))
	for _, lane := range health.Lanes {
		if s.queues[lane.Lane] != nil || lane.Lane == app.SinglesLane && len(s.channelsWith(app.SinglesQueue)) > 0 {
			s.publish(lane.Lane, metrics.Count("Backlog", lane.Backlog), metrics.Seconds("Stalled", lane.Stalled))
		}
	}
	return nil
}
