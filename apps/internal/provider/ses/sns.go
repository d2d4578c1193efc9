package ses

import (
	"context"
	"crypto"
	"crypto/rsa"
	_ "crypto/sha1" // signature version 1, which is still a topic's default
	_ "crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/golang-jwt/jwt/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/cache"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// SNS waits 15 seconds for an answer, and a confirmation takes two requests.
const fetchTimeout = 5 * time.Second

// SNS signs with one certificate at a time.
const keysKept = 10

var (
	hashes          = map[string]crypto.Hash{"1": crypto.SHA1, "2": crypto.SHA256}
	certificateName = lazyregexp.New(`^SimpleNotificationService-[0-9a-zA-Z]{1,64}\.pem$`)
)

// WebhookReader reads what SNS posts from one topic, and confirms a subscription to it. With no topic it trusts nothing.
// Anyone can have SNS sign a message, so the signature counts only together with the topic.
func WebhookReader(topicARN string, transport http.RoundTripper) provider.WebhookReader {
	parsed, _ := arn.Parse(topicARN) // the setting's form has checked it
	t := &topic{arn: topicARN, home: "https://sns." + parsed.Region + ".amazonaws.com/", transport: transport}
	if parsed.Partition == "aws-cn" {
		t.home = "https://sns." + parsed.Region + ".amazonaws.com.cn/"
	}
	return t.read
}

type topic struct {
	// home starts every URL that is fetched.
	arn, home string
	transport http.RoundTripper
	// keys is by the certificate's file name.
	keys cache.Cache[string, *rsa.PublicKey]
}

// envelope is a post of SNS.
type envelope struct {
	Type, MessageID, TopicArn, Message, Timestamp, Token, SubscribeURL string
	Subject                                                            *string
	SignatureVersion, Signature, SigningCertURL                        string
}

func (t *topic) read(request *http.Request, body []byte) ([]provider.Feedback, error) {
	if t.arn == "" {
		return nil, fmt.Errorf("%w: DRUMBEAT_SES_TOPIC_ARN is not set", provider.ErrUnsigned)
	}
	var e envelope
	if err := json.Unmarshal(body, &e); err != nil {
		return nil, errors.New("the body is not a message of SNS")
	}
	if err := t.verify(request.Context(), e); err != nil {
		return nil, err
	}
	switch e.Type {
	case "Notification":
		events, _ := readEvent(e.Message) // a refusal would only have SNS post it again
		return events, nil
	case "SubscriptionConfirmation":
		// The URL is our own, so that none in a post is ever followed.
		query := url.Values{"Action": {"ConfirmSubscription"}, "TopicArn": {t.arn}, "Token": {e.Token}}
		if _, err := t.get(request.Context(), "?"+query.Encode()); err != nil {
			return nil, fmt.Errorf("confirm the subscription: %w", err)
		}
	}
	return nil, nil
}

func (t *topic) verify(ctx context.Context, e envelope) error {
	hash, known := hashes[e.SignatureVersion]
	signature, malformed := base64.StdEncoding.DecodeString(e.Signature)
	name, atHome := strings.CutPrefix(e.SigningCertURL, t.home)
	switch {
	case !known || malformed != nil || len(signature) == 0:
		return fmt.Errorf("%w: the subscription must not use raw message delivery", provider.ErrUnsigned)
	case e.TopicArn != t.arn:
		return fmt.Errorf("%w: the topic is not that of DRUMBEAT_SES_TOPIC_ARN", provider.ErrUnsigned)
	case !atHome || !certificateName.MatchString(name):
		return fmt.Errorf("%w: the certificate is not that of SNS in the topic's region", provider.ErrUnsigned)
	}
	key, err := t.keys.Keep(name, keysKept, func() (*rsa.PublicKey, error) { return t.fetchKey(ctx, name) })
	if err != nil {
		return err
	}
	digest := hash.New()
	digest.Write(e.signedText())
	if rsa.VerifyPKCS1v15(key, hash, digest.Sum(nil), signature) != nil {
		return provider.ErrUnsigned
	}
	return nil
}

func (e envelope) signedText() []byte {
	lines := []string{"Message", e.Message, "MessageId", e.MessageID}
	switch {
	case e.Type != "Notification":
		lines = append(lines, "SubscribeURL", e.SubscribeURL, "Timestamp", e.Timestamp, "Token", e.Token)
	case e.Subject != nil:
		lines = append(lines, "Subject", *e.Subject, "Timestamp", e.Timestamp)
	default:
		lines = append(lines, "Timestamp", e.Timestamp)
	}
	return []byte(strings.Join(append(lines, "TopicArn", e.TopicArn, "Type", e.Type, ""), "\n"))
}

// fetchKey trusts a certificate for where it came from, which TLS has proved.
func (t *topic) fetchKey(ctx context.Context, name string) (*rsa.PublicKey, error) {
	body, err := t.get(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("fetch the certificate: %w", err)
	}
	key, err := jwt.ParseRSAPublicKeyFromPEM(body)
	if err != nil {
		return nil, fmt.Errorf("%w: SNS did not serve an RSA certificate", provider.ErrUnavailable)
	}
	return key, nil
}

func (t *topic) get(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	answer, failure := provider.Host{Transport: t.transport}.Request(ctx, http.MethodGet, t.home+path, nil, nil)
	switch {
	case answer == nil:
		return nil, fmt.Errorf("%w: %s", provider.ErrUnavailable, failure.Reason)
	case answer.Status == http.StatusOK:
		return answer.Body, nil
	case answer.Status == http.StatusNotFound || answer.Status == http.StatusBadRequest:
		return nil, fmt.Errorf("%w: SNS answered %d", provider.ErrUnsigned, answer.Status)
	}
	return nil, fmt.Errorf("%w: SNS answered %d", provider.ErrUnavailable, answer.Status)
}
