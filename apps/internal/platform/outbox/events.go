package outbox

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sns"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Webhook posts events, signed as Standard Webhooks.
type Webhook struct {
	URL    string
	Secret func(ctx context.Context) (string, error)
	Client *http.Client
	Now    func() time.Time
}

// Deliver implements Sink.
func (w Webhook) Deliver(ctx context.Context, event string) error {
	var fields struct {
		ID string `json:"event_id"`
	}
	if err := json.Unmarshal([]byte(event), &fields); err != nil {
		return fmt.Errorf("read the event's ID: %w", err)
	}
	secret, err := w.Secret(ctx)
	if err != nil {
		return err
	}
	header, err := Sign(secret, fields.ID, w.Now(), []byte(event))
	if err != nil {
		return err
	}
	return postJSON(ctx, w.Client, w.URL, header, []byte(event), func(status int) bool { return status == http.StatusGone })
}

// Sign returns the headers of a Standard Webhook.
func Sign(secret, id string, now time.Time, body []byte) (http.Header, error) {
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, err
	}
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return header, nil
}

// Topic publishes events to SNS.
type Topic struct {
	ARN    string
	Client *sns.Client
}

// Deliver implements Sink.
func (t Topic) Deliver(ctx context.Context, event string) error {
	_, err := t.Client.Publish(ctx, &sns.PublishInput{TopicArn: &t.ARN, Message: &event})
	return err
}
