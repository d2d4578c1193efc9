package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

func (s *rehearsal) checkEvents(ctx context.Context) error {
	client := sqs.NewFromConfig(servers.AWSConfig(s.moto.String()))
	reported := map[string]bool{}
	return eventually(ctx, func() error {
		reply, err := client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &s.deployed.subscriberURL, MaxNumberOfMessages: 10})
		if err != nil {
			return err
		}
		for _, message := range reply.Messages {
			var event struct {
				Type, Campaign string
				UserIDs        []string `json:"user_ids"`
			}
			if json.Unmarshal([]byte(*message.Body), &event) == nil && event.Type == "batch.sent" && event.Campaign == "terms" {
				for _, id := range event.UserIDs {
					reported[id] = true
				}
			}
		}
		for id := 1; id <= audience; id++ {
			if !reported[strconv.Itoa(id)] || len(reported) != audience {
				return fmt.Errorf("the events name %d users, not exactly the audience", len(reported))
			}
		}
		return nil
	})
}

func (s *rehearsal) checkResults(ctx context.Context) error {
	client := s3.NewFromConfig(servers.AWSConfig(s.moto.String()), func(o *s3.Options) { o.UsePathStyle = true })
	read := func(key string) ([]byte, error) {
		object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: new(s.deployed.environment["DRUMBEAT_RESULTS_BUCKET"]), Key: &key})
		if err != nil {
			return nil, err
		}
		defer func() { _ = object.Body.Close() }()
		return io.ReadAll(object.Body)
	}
	var manifest struct {
		Sent  int
		Files map[string]string
	}
	err := eventually(ctx, func() error {
		body, err := read("runs/1/manifest.json")
		return errors.Join(err, json.Unmarshal(body, &manifest))
	})
	if err != nil {
		return err
	}
	sent, err := read(manifest.Files["sent"])
	if rows := strings.Count(string(sent), "\n") - 1; err == nil && (rows != audience || manifest.Sent != audience) {
		return fmt.Errorf("the manifest counts %d sent and its file lists %d, want %d", manifest.Sent, rows, audience)
	}
	return err
}
