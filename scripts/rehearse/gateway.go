package main

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
)

const (
	gatewayName = "drumbeat-gateway"
	webhookKey  = "rehearsal-webhook-key"

	// Runs 3 and 4 are news, to users 1 to 5, of whom one unsubscribes, one bounces, one only opens the link, and one has a bounce forged.
	newsAudienceSQL       = `SELECT id FROM users WHERE id <= 5`
	unsubscriber, bouncer = "user1@example.com", "user2@example.com"
	visitor, forged       = "user3@example.com", "user4@example.com"
)

// mail is a message as the sandbox shows it.
type mail struct {
	To, Text           string
	MessageID          string `json:"message_id"`
	Headers, Variables map[string]string
}

func (m mail) link() string { return strings.Trim(m.Headers["List-Unsubscribe"], "<>") }

func (s *rehearsal) sendNews(ctx context.Context) error {
	if err := s.addCampaign(ctx, "spring", newsAudienceSQL, "news"); err != nil {
		return err
	}
	if err := s.awaitSlack(ctx, "spring", "is done", "sent: 5"); err != nil {
		return err
	}
	var newest []mail
	if err := s.sandbox.Get(ctx, "/api/messages?limit=5", &newest); err != nil {
		return err
	}
	s.news = map[string]mail{}
	for _, m := range newest {
		s.news[m.To] = m
		if !strings.HasPrefix(m.link(), s.deployed.gatewayURL+"/u/") || !strings.Contains(m.Text, m.link()) || m.Headers["List-Unsubscribe-Post"] == "" {
			return fmt.Errorf("the mail has no one-click link to %s, or does not show it: %+v", s.deployed.gatewayURL, m)
		}
	}
	return nil
}

func (s *rehearsal) followLinks(ctx context.Context) error {
	err := errors.Join(
		s.visit(ctx, http.MethodGet, s.deployed.gatewayURL+"/healthz", "", "", 2),
		s.visit(ctx, http.MethodGet, s.news[visitor].link(), "", "", 2),
		s.visit(ctx, http.MethodHead, s.news[visitor].link(), "", "", 2),
		s.visit(ctx, http.MethodPost, s.news[unsubscriber].link(), formType, "List-Unsubscribe=One-Click", 2),
	)
	return errors.Join(err, s.wantRow(ctx, "1", `SELECT string_agg(DISTINCT user_id, ' ') FROM drumbeat.preferences`))
}

func (s *rehearsal) reportBounces(ctx context.Context) error {
	err := errors.Join(
		s.visit(ctx, http.MethodPost, s.deployed.webhookURL, jsonType, bounce(s.news[forged], ""), 4),
		s.visit(ctx, http.MethodPost, s.deployed.webhookURL, jsonType, bounce(s.news[forged], "another-key"), 4),
		s.visit(ctx, http.MethodPost, s.deployed.webhookURL, jsonType, bounce(s.news[bouncer], webhookKey), 2),
	)
	return errors.Join(err, s.wantRow(ctx, "(3,0,1,0,0,1,0,0)", `
		SELECT (run_id, delivered, bounced, undelivered, complained, unsubscribed, opened, clicked)::text FROM drumbeat.run_delivery WHERE run_id = 3`))
}

func (s *rehearsal) sendMoreNews(ctx context.Context) error {
	if err := s.addCampaign(ctx, "summer", newsAudienceSQL, "news"); err != nil {
		return err
	}
	if err := s.awaitSlack(ctx, "summer", "is done", "sent: 3", "unsubscribed: 1", "suppressed: 1"); err != nil {
		return err
	}
	// Each had the terms and the first news.
	for address, want := range map[string]int{unsubscriber: 2, bouncer: 2, visitor: 3, forged: 3} {
		var got []mail
		if err := s.sandbox.Get(ctx, "/api/messages?to="+address, &got); err != nil || len(got) != want {
			return errors.Join(fmt.Errorf("%s got %d messages, want %d", address, len(got), want), err)
		}
	}
	return nil
}

const formType, jsonType = "application/x-www-form-urlencoded", "application/json"

// visit wants a status of that class: 2 for 2xx.
func (s *rehearsal) visit(ctx context.Context, method, address, contentType, body string, class int) error {
	headers := map[string]string{}
	if contentType != "" {
		headers["content-type"] = contentType
	}
	response, err := s.askGateway(ctx, method, address, headers, body)
	if err == nil && response.StatusCode/100 != class {
		return fmt.Errorf("%s %s gave %d, want %dxx: %.300s", method, address, response.StatusCode, class, response.Body)
	}
	return err
}

// askGateway stands in for the Function URL, which passes a form on in base64.
func (s *rehearsal) askGateway(ctx context.Context, method, address string, headers map[string]string, body string) (response events.LambdaFunctionURLResponse, err error) {
	target, err := url.Parse(address)
	if err != nil {
		return response, err
	}
	headers["host"] = target.Host
	event := events.LambdaFunctionURLRequest{
		Version: "2.0", RawPath: target.EscapedPath(), RawQueryString: target.RawQuery, Headers: headers, Body: body,
		RequestContext: events.LambdaFunctionURLRequestContext{
			DomainName: target.Host,
			HTTP:       events.LambdaFunctionURLRequestContextHTTPDescription{Method: method, Path: target.Path, Protocol: "HTTP/1.1", SourceIP: "127.0.0.1"},
		},
	}
	if headers["content-type"] == formType {
		event.Body, event.IsBase64Encoded = base64.StdEncoding.EncodeToString([]byte(body)), true
	}
	err = s.function(gatewayName).invoke(ctx, event, &response)
	return response, err
}

// bounce is Mailgun's webhook for a mailbox that does not exist. Without a key it has no signature.
func bounce(m mail, key string) string {
	now := time.Now().Unix()
	webhook := map[string]any{"event-data": map[string]any{
		"id": rand.Text(), "timestamp": now, "event": "failed", "severity": "permanent", "reason": "bounce",
		"delivery-status": map[string]any{"code": 550, "message": "5.1.1 No such mailbox"},
		"recipient":       m.To, "user-variables": m.Variables,
		"message": map[string]any{"headers": map[string]string{"message-id": m.MessageID}},
	}}
	if key != "" {
		timestamp, token := strconv.FormatInt(now, 10), rand.Text()
		signer := hmac.New(sha256.New, []byte(key))
		signer.Write([]byte(timestamp + token))
		webhook["signature"] = map[string]string{"timestamp": timestamp, "token": token, "signature": hex.EncodeToString(signer.Sum(nil))}
	}
	body, _ := json.Marshal(webhook) // strings and numbers always encode
	return string(body)
}

func (s *rehearsal) wantRow(ctx context.Context, want, query string) error {
	var got string
	if err := s.db.QueryRow(ctx, query).Scan(&got); err != nil || got != want {
		return errors.Join(fmt.Errorf("%s gave %q, want %q", strings.TrimSpace(query), got, want), err)
	}
	return nil
}
