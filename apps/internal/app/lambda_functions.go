package app

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/crawler/crawl"
	"github.com/drumbeat-mail/drumbeat/apps/internal/ledger"
	"github.com/drumbeat-mail/drumbeat/apps/internal/pipeline/send"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/metrics"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

const (
	// The lane is refilled this long into a tick, even if the tick's other chores are not done.
	tickPatience = 10 * time.Second
	// Kept after a snapshot's time-out, to record it and to release.
	snapshotWrapUp = 20 * time.Second
	// Kept after the crawler's last requests, to record them.
	crawlWrapUp = 15 * time.Second
	// Kept before a lane's next call, for its message to arrive and its batch to be read.
	nextCallLead = time.Second
	// With less than this to spare, a delivery would only be cut off.
	shortestOutboxTry = 250 * time.Millisecond
)

// SchedulerLambda takes the tick. It starts and finishes runs, refills the lanes and settles lost answers.
func SchedulerLambda(options Options) *Lambda {
	return newLambda(Lambda{
		step: "scheduler", options: options, onTick: (*lambdaSite).tick,
		check: (*lambdaSite).checkForTicks,
	})
}

// ExtractorLambda takes the extract queue. It stores a run's audience, and releases its first batches.
func ExtractorLambda(options Options) *Lambda {
	return newLambda(Lambda{
		step: "extractor", options: options, onMessages: (*lambdaSite).takeSnapshots,
		check: (*lambdaSite).checkForQueueing,
	})
}

// SenderLambda takes the queue of the lane that DRUMBEAT_LANE names, or every instant queue.
func SenderLambda(options Options) *Lambda {
	return newLambda(Lambda{
		step: "sender", options: options, onMessages: (*lambdaSite).sendBatches,
		check: (*lambdaSite).checkForSending,
	})
}

// NotifierLambda takes every dead-letter queue, and the tick, on which it empties the outbox.
func NotifierLambda(options Options) *Lambda {
	return newLambda(Lambda{
		step: "notifier", options: options, onTick: (*lambdaSite).emptyOutbox, onMessages: (*lambdaSite).fileDeadLetters,
	})
}

// CrawlerLambda takes the crawl queue, and works on whatever sources and link checks are due.
func CrawlerLambda(options Options) *Lambda {
	return newLambda(Lambda{
		step: "crawler", options: options, onMessages: (*lambdaSite).crawl,
		check: (*lambdaSite).checkForCrawling,
	})
}

func (s *lambdaSite) tick(ctx context.Context) error {
	if err := s.checkSchema(ctx); err != nil {
		return err
	}
	var tickErr error
	ticked := make(chan struct{})
	go func() {
		defer close(ticked)
		tickErr = s.steps.Scheduler.Tick(ctx)
	}()
	select {
	case <-ticked:
	case <-time.After(s.function.tickPatience):
	}
	releaseErr := errors.Join(s.steps.Release(ctx), s.steps.Requeuer.Requeue(ctx))
	<-ticked
	healthErr := s.publishHealth(ctx)

	settleCtx, cancel := context.WithTimeout(ctx, timeLeft(ctx, time.Hour)-outboxTry)
	defer cancel()
	settleErr := unlessOutOfTime(settleCtx, s.settleAtOnce(settleCtx))
	s.tryOutbox(ctx, outboxTry)
	return errors.Join(tickErr, releaseErr, healthErr, settleErr)
}

// settleAtOnce lets no provider's slow log keep another's calls unknown.
func (s *lambdaSite) settleAtOnce(ctx context.Context) error {
	errs := make([]error, len(message.Channels))
	var running sync.WaitGroup
	for i, channel := range message.Channels {
		if lane := s.steps.Lanes[channel]; lane != nil {
			running.Go(func() { errs[i] = lane.Settler.SettleDue(ctx) })
		}
	}
	running.Wait()
	return errors.Join(errs...)
}

// publishHealth is also the heartbeat: while Ticks is missing, so is all that the other alarms watch.
func (s *lambdaSite) publishHealth(ctx context.Context) error {
	health, err := s.Ledger.Health(ctx)
	if err != nil {
		return err
	}
	s.publish("", metrics.Count("Ticks", 1), metrics.Count("OpenDeadLetters", health.OpenDeadLetters),
		metrics.Count("FailingDeliveries", health.FailingDeliveries))
	for _, lane := range health.Lanes {
		if s.queues.lanes[lane.Lane] != nil || lane.Lane == InstantLane && len(s.queues.instant) > 0 {
			s.publish(lane.Lane, metrics.Count("Backlog", lane.Backlog), metrics.Seconds("Stalled", lane.Stalled))
		}
	}
	return nil
}

func (s *lambdaSite) takeSnapshots(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	// A query that outlived the function would run on with nobody to read it.
	s.Audience.Timeout = timeLeft(ctx, s.Settings.SnapshotTimeout+snapshotWrapUp) - snapshotWrapUp
	if s.Audience.Timeout < time.Millisecond {
		return events.SQSEventResponse{}, errors.New("the function's time-out leaves no time for a snapshot; set it to DRUMBEAT_SNAPSHOT_TIMEOUT and a minute")
	}
	response, err := s.consume(ctx, event, s.queues.extract, s.steps.Extractor.Handle)
	if err != nil {
		return response, err
	}
	if err := s.steps.Release(ctx); err != nil {
		s.log.Warn("left the release to the next tick", "error", err)
	}
	s.tryOutbox(ctx, outboxTry)
	return response, nil
}

// crawl leaves the outbox to the tick.
func (s *lambdaSite) crawl(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	return s.consume(ctx, event, s.queues.crawl, func(ctx context.Context, delivery queue.Delivery) error {
		if _, err := ledger.ParseTicket(delivery.Body); err != nil {
			return queue.RetryAfter(0, err)
		}
		lastRequest := s.Settings.Crawl.Timeout + crawlWrapUp
		shift := timeLeft(ctx, crawl.Shift+lastRequest) - lastRequest
		if shift <= 0 {
			return errors.New("the function's time-out leaves no time for a request; set it to DRUMBEAT_CRAWL_TIMEOUT and 90 s")
		}
		return s.Crawler.Work(ctx, shift)
	})
}

func (s *lambdaSite) sendBatches(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	if oneCall := s.Settings.SendTimeout + send.WrapUp; timeLeft(ctx, oneCall) < oneCall {
		s.log.Error("the function's time-out leaves no time for a call; raise it", "at_least", (send.Turn + oneCall + lambdaMargin).String())
	}
	lane := s.Settings.Lane
	if lane == InstantLane {
		return s.sendSingleMessages(ctx, event)
	}
	response, err := s.consume(ctx, event, s.queues.lanes[lane], s.steps.Lanes[lane].Sender.Handle)
	if err != nil {
		return response, err
	}
	if spare := s.spareTime(ctx); spare >= shortestOutboxTry {
		s.tryOutbox(ctx, spare)
	}
	return response, nil
}

// sendSingleMessages leaves the outbox to the tick. An event is always from one queue.
func (s *lambdaSite) sendSingleMessages(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	source := event.Records[0].EventSourceARN
	for channel, q := range s.queues.instant {
		if strings.HasSuffix(source, ":"+path.Base(s.Settings.Lanes[channel].InstantQueueURL)) {
			return s.consume(ctx, event, q, s.steps.Lanes[channel].Instant.Handle)
		}
	}
	return events.SQSEventResponse{}, fmt.Errorf("no DRUMBEAT_INSTANT_…_QUEUE_URL names the queue %s", source)
}

// spareTime is how long a sender can spend on the outbox without making the lane's next call late.
func (s *lambdaSite) spareTime(ctx context.Context) time.Duration {
	if s.Paces[s.Settings.Lane].Off() {
		return outboxTry
	}
	ctx, cancel := context.WithTimeout(ctx, outboxTry)
	defer cancel()
	idle, err := s.Ledger.LaneIdleFor(ctx, s.Settings.Lane)
	if err != nil {
		return 0 // nor could the outbox be read
	}
	return min(idle-nextCallLead, outboxTry)
}

// fileDeadLetters leaves the schema to the handler, which tells Slack even without a database.
func (s *lambdaSite) fileDeadLetters(ctx context.Context, event events.SQSEvent) (events.SQSEventResponse, error) {
	response := s.handleEach(ctx, event, s.steps.Notifier.Handle, nil)
	if len(response.BatchItemFailures) < len(event.Records) {
		s.tryOutbox(ctx, outboxTry)
	}
	return response, nil
}
