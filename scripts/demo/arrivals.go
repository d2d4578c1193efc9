package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/url"
	"strings"

	"github.com/drumbeat-mail/drumbeat/scripts/internal/scratch"
)

type message struct {
	To, Subject, Text, HTML string
	FromName                string `json:"from_name"`
	FromAddress             string `json:"from_address"`
}

// showArrivals prints one message and the Slack report.
func showArrivals(ctx context.Context, box *scratch.Sandbox) error {
	var messages []message
	var posts []string
	if err := errors.Join(box.Get(ctx, "/api/messages?to="+url.QueryEscape(sampleAddress), &messages), box.Get(ctx, "/api/slack", &posts)); err != nil {
		return err
	}
	if len(messages) != 1 || len(posts) != 1 || !strings.Contains(posts[0], campaign) {
		return fmt.Errorf("want one message to %s and one report, but there are %d messages, and Slack has %q", sampleAddress, len(messages), posts)
	}
	m := messages[0]
	heading("One of the messages")
	show(fmt.Sprintf("From:    %s <%s>\nTo:      %s\nSubject: %s\nText:    %s\nHTML:    %s", m.FromName, m.FromAddress, m.To, m.Subject, m.Text, m.HTML))
	heading("The report in Slack")
	show(html.UnescapeString(posts[0]))
	return nil
}
