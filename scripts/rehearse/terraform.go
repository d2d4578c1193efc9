package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// upgrade is the configuration of the last apply.
const upgrade = "-var=create_gateway=true"

// deploy makes every queue first, and keeps the instant lane's out of the state until the upgrade.
// The provider waits 25 s on a dead-letter queue and 25 s more on its source, and so this waits only once.
func (s *rehearsal) deploy(ctx context.Context) error {
	if err := s.useProvider(ctx, "OLDEST_PROVIDER"); err != nil {
		return err
	}
	err := s.apply(ctx, upgrade, "-target=aws_sqs_queue.subscriber", inModule+"aws_sqs_queue.work", inModule+"aws_s3_bucket_lifecycle_configuration.results")
	if err != nil {
		return err
	}
	s.allQueues = map[string][]instance{}
	err = s.editQueues(func(resource string, queues []instance) []instance {
		s.allQueues[resource] = slices.Clone(queues)
		return slices.DeleteFunc(queues, func(queue instance) bool { return strings.HasPrefix(fmt.Sprint(queue["index_key"]), "instant") })
	})
	if err != nil {
		return err
	}
	return s.apply(ctx)
}

const inModule = "-target=module.drumbeat."

// addGateway is the upgrade in docs/guides/deploy.md, but for the alarms and the dashboard: this provider cannot read an alarm on moto.
func (s *rehearsal) addGateway(ctx context.Context) error {
	err := errors.Join(
		s.editQueues(func(resource string, _ []instance) []instance { return s.allQueues[resource] }),
		s.useProvider(ctx, "GATEWAY_PROVIDER"),
	)
	if err != nil {
		return err
	}
	if err := s.apply(ctx, upgrade, inModule+"aws_lambda_event_source_mapping.work", inModule+"aws_lambda_event_source_mapping.dead"); err != nil {
		return err
	}
	s.planAlarms(ctx)
	if err := s.checkURLPermissions(ctx); err != nil {
		return err
	}
	return s.recreateQueues(ctx)
}

func (s *rehearsal) terraform(ctx context.Context, args ...string) ([]byte, error) {
	secrets, _ := json.Marshal(map[string]string{ // strings always encode
		"database_url": s.databaseURL, "redis_url": s.redisURL, "slack_webhook_url": s.sandbox.URL + "/slack", "secret": "rehearsal-link-secret",
		"mailgun_api_key": "sandbox-key", "mailgun_webhook_key": webhookKey, "twilio_auth_token": twilioToken,
	})
	environ := append(os.Environ(), "TF_DATA_DIR="+filepath.Join(s.work, "terraform"), "TF_CLI_ARGS=-no-color",
		"TF_VAR_programs="+s.programs, "TF_VAR_sandbox_url="+s.sandbox.URL, "TF_VAR_secrets="+string(secrets))
	// S3 Control puts the account's ID before the endpoint's host. As the proxy, moto gets those requests too.
	environ = append(environ, "HTTP_PROXY="+s.moto.String(), "NO_PROXY=127.0.0.0/8", "no_proxy=127.0.0.0/8")
	return servers.Program{Path: "terraform", Env: environ}.Output(ctx, append([]string{"-chdir=scripts/rehearse"}, args...)...)
}

// useProvider takes the one in the directory that a variable names.
func (s *rehearsal) useProvider(ctx context.Context, variable string) error {
	_, err := s.terraform(ctx, "init", "-upgrade", "-plugin-dir="+os.Getenv(variable))
	return err
}

// apply also reads back what is deployed.
func (s *rehearsal) apply(ctx context.Context, options ...string) error {
	// Most of the time goes in waiting for each queue to settle, so all wait at once.
	if _, err := s.terraform(ctx, append([]string{"apply", "-auto-approve", "-refresh=false", "-parallelism=50", "-state=" + s.statePath()}, options...)...); err != nil {
		return err
	}
	state, err := os.ReadFile(s.statePath())
	if err != nil {
		return err
	}
	if s.deployed, err = readState(state); err != nil {
		return err
	}
	// moto puts spaces in a redrive policy, and the next apply would spend 25 s on taking them out.
	return s.editQueues(func(_ string, queues []instance) []instance {
		for _, queue := range queues {
			attributes := queue["attributes"].(map[string]any)
			if policy, ok := attributes["redrive_policy"].(string); ok {
				attributes["redrive_policy"] = strings.ReplaceAll(policy, " ", "")
			}
		}
		return queues
	})
}

// recreateQueues makes each queue again with the same attributes. On moto a
// mapping swallows its queue's messages, even after the mapping is deleted.
func (s *rehearsal) recreateQueues(ctx context.Context) error {
	client := sqs.NewFromConfig(servers.AWSConfig(s.moto.String()))
	queues := slices.Clone(s.deployed.resources["aws_sqs_queue"])
	// A dead-letter queue has no policy, and so comes before the queue that names it.
	slices.SortFunc(queues, func(a, b resource) int { return strings.Compare(a.RedrivePolicy, b.RedrivePolicy) })
	for _, q := range queues {
		old, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &q.URL, AttributeNames: []types.QueueAttributeName{"All"}})
		if err != nil {
			return err
		}
		for name := range old.Attributes {
			if name == "QueueArn" || strings.HasPrefix(name, "Approximate") || strings.HasSuffix(name, "Timestamp") {
				delete(old.Attributes, name)
			}
		}
		if _, err := client.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: &q.URL}); err != nil {
			return err
		}
		if _, err := client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &q.Name, Attributes: old.Attributes}); err != nil {
			return err
		}
	}
	return nil
}
