package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	emailQueue, emailDLQ     = "drumbeat-email.fifo", "drumbeat-email-dlq.fifo"
	extractQueue, extractDLQ = "drumbeat-extract", "drumbeat-extract-dlq"

	// The first campaign is run 1, to users 1 to 5000. The second is to 20 more, the last of them blocked.
	audience = 5000
	usersSQL = `
		CREATE TABLE users AS SELECT id, 'user' || id || CASE id WHEN 5020 THEN '@blocked.example' ELSE '@example.com' END AS email,
			'010-2000-' || lpad(id::text, 4, '0') AS phone
		FROM generate_series(1, 5020) id;
		CREATE VIEW contacts AS SELECT id AS user_id, email, phone FROM users`
	campaignSQL = `
		INSERT INTO drumbeat.campaigns (name, audience_sql, topic, from_address, subject, text_body, send_at)
		VALUES ($1, $2, $3, 'news@example.com', 'New terms', 'For {{ email }}', now())`
)

func (s *rehearsal) checkEmptyDatabase(ctx context.Context) error {
	if err := s.function("drumbeat-scheduler").tick(ctx); err == nil || !strings.Contains(err.Error(), "run: drumbeat migrate") {
		return errors.Join(errors.New("the tick did not say to migrate"), err)
	}
	if err := s.publish(ctx, extractDLQ, "too early"); err != nil {
		return err
	}
	mapping := s.deployed.find("aws_lambda_event_source_mapping", func(r resource) bool { return strings.HasSuffix(r.EventSourceARN, extractDLQ) })
	if err := s.poll(ctx, mapping); err != nil {
		return err
	}
	return s.awaitSlack(ctx, "extract queue", "too early", "drumbeat migrate")
}

func (s *rehearsal) migrate(ctx context.Context) error {
	if _, err := s.db.Exec(ctx, usersSQL); err != nil {
		return err
	}
	_, err := s.drumbeat(ctx, "migrate")
	return err
}

func (s *rehearsal) addCampaign(ctx context.Context, name, audienceSQL, topic string) error {
	_, err := s.db.Exec(ctx, campaignSQL, pgx.QueryExecModeExec, name, audienceSQL, topic)
	return err
}

func (s *rehearsal) sendCampaign(ctx context.Context) error {
	if err := s.addCampaign(ctx, "terms", `SELECT id FROM users WHERE id <= 5000`, "service"); err != nil {
		return err
	}
	if err := s.awaitSlack(ctx, "terms", "is done", "sent: 5,000"); err != nil {
		return err
	}
	batches := map[int]bool{}
	for _, r := range s.received.from(emailQueue) {
		var message struct {
			BatchID int      `json:"batch_id"`
			UserIDs []string `json:"user_ids"`
		}
		if err := json.Unmarshal([]byte(r.body), &message); err != nil || len(message.UserIDs) != 1000 {
			return errors.Join(fmt.Errorf("a message held %d IDs", len(message.UserIDs)), err)
		}
		batches[message.BatchID] = true
	}
	if len(batches) != audience/1000 {
		return fmt.Errorf("SQS carried these batches: %v", batches)
	}
	return s.wantOneCopyEach(ctx, audience)
}

func (s *rehearsal) failBatch(ctx context.Context) error {
	options, err := redis.ParseURL(s.redisURL)
	if err != nil {
		return err
	}
	blocklist := redis.NewClient(options)
	defer func() { _ = blocklist.Close() }()
	if err := blocklist.SAdd(ctx, "drumbeat:blocked_domains", "blocked.example").Err(); err != nil {
		return err
	}
	if _, err := request(ctx, http.MethodPost, s.sandbox.URL+"/api/faults", `{"status": 503}`); err != nil {
		return err
	}
	earlier := len(s.received.from(emailQueue))
	if err := s.addCampaign(ctx, "outage", `SELECT id FROM users WHERE id > 5000`, "service"); err != nil {
		return err
	}
	if err := s.awaitSlack(ctx, "Dead letter from the email queue (receive count 6)", "outage", "503", "drumbeat redrive --run 2"); err != nil {
		return err
	}
	receipts, dead := s.received.from(emailQueue)[earlier:], s.received.from(emailDLQ)
	if len(receipts) != 5 || len(dead) != 1 || dead[0].body != receipts[0].body {
		return fmt.Errorf("the lane gave %d receipts and its DLQ %d; want 5 and 1, of one message", len(receipts), len(dead))
	}
	delay, err := time.ParseDuration(s.deployed.environment["DRUMBEAT_RETRY_DELAY"])
	if err != nil {
		return err
	}
	visibility := time.Duration(s.deployed.queue(emailQueue).Visibility) * time.Second
	for i := range 2 {
		if gap := receipts[i+1].at.Sub(receipts[i].at); gap < delay || gap >= visibility {
			return fmt.Errorf("the message came back after %v; want the retry delay, %v, and not the queue's %v", gap, delay, visibility)
		}
	}
	return s.awaitSlack(ctx, "outage", "is done", "failed: 19")
}

func (s *rehearsal) redrive(ctx context.Context) error {
	if _, err := request(ctx, http.MethodDelete, s.sandbox.URL+"/api/faults", ""); err != nil {
		return err
	}
	if _, err := s.drumbeat(ctx, "redrive", "--run", "2"); err != nil {
		return err
	}
	if err := s.awaitSlack(ctx, "outage", "is done", "sent: 19", "blocked_domain: 1", "failed: 0"); err != nil {
		return err
	}
	return s.wantOneCopyEach(ctx, audience+19)
}

func (s *rehearsal) sendGarbage(ctx context.Context) error {
	const garbage = "{ this is not JSON, for "
	queues := map[string]string{"email": emailQueue, "extract": extractQueue, "crawl": crawlQueue, "sms": smsQueue, "instant": instantSMSQueue}
	for label, queue := range queues {
		if err := s.publish(ctx, queue, garbage+label); err != nil {
			return err
		}
	}
	for label := range queues {
		if err := s.awaitSlack(ctx, "Dead letter from the "+label, "Body: "+garbage+label); err != nil {
			return err
		}
	}
	return nil
}

func (s *rehearsal) drumbeat(ctx context.Context, args ...string) ([]byte, error) {
	program := servers.Program{Path: filepath.Join(s.programs, "drumbeat"), Env: environAt(s.moto.String(), s.deployed.environment)}
	return program.Output(ctx, args...)
}

func (s *rehearsal) publish(ctx context.Context, queue, body string) error {
	input := &sqs.SendMessageInput{QueueUrl: new(s.deployed.queue(queue).URL), MessageBody: &body}
	if strings.HasSuffix(queue, ".fifo") {
		input.MessageGroupId, input.MessageDeduplicationId = new("by-hand"), new("by-hand")
	}
	_, err := sqs.NewFromConfig(servers.AWSConfig(s.moto.String())).SendMessage(ctx, input)
	return err
}

// awaitSlack waits for one post that holds all the texts.
func (s *rehearsal) awaitSlack(ctx context.Context, texts ...string) error {
	var posts []string
	return eventually(ctx, func() error {
		err := s.sandbox.Get(ctx, "/api/slack", &posts)
		if slices.ContainsFunc(posts, func(post string) bool {
			return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(post, text) })
		}) {
			return nil
		}
		return errors.Join(fmt.Errorf("no Slack post holds %q; there are %q", texts, posts), err)
	})
}

func (s *rehearsal) wantOneCopyEach(ctx context.Context, people int) error {
	var stats struct{ Addresses, Duplicates int }
	if err := s.sandbox.Get(ctx, "/api/stats", &stats); err != nil {
		return err
	}
	if stats.Addresses != people || stats.Duplicates != 0 {
		return fmt.Errorf("%d people got mail, with %d second copies; want %d, with none", stats.Addresses, stats.Duplicates, people)
	}
	return nil
}
