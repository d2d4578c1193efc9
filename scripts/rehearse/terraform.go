package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// deployment is the module's resources, as Terraform read them back from moto.
type deployment struct {
	resources   map[string][]resource
	environment map[string]string

	subscriberURL, gatewayURL, webhookURL, twilioURL, apiURL string
}

// resource has the attributes that the rehearsal reads, of any type of resource.
type resource struct {
	ARN, Name string

	URL           string
	Visibility    int    `json:"visibility_timeout_seconds"`
	RedrivePolicy string `json:"redrive_policy"`

	FunctionName   string `json:"function_name"`
	Filename, Role string
	Timeout        int
	Environment    []struct{ Variables map[string]string }

	Policy string

	EventSourceARN string   `json:"event_source_arn"`
	FunctionARN    string   `json:"function_arn"`
	ResponseTypes  []string `json:"function_response_types"`

	AlarmName  string `json:"alarm_name"`
	Namespace  string
	MetricName string `json:"metric_name"`
	Dimensions map[string]string
}

func (d *deployment) find(kind string, matches func(resource) bool) resource {
	if i := slices.IndexFunc(d.resources[kind], matches); i >= 0 {
		return d.resources[kind][i]
	}
	return resource{}
}

func (d *deployment) queue(name string) resource {
	return d.find("aws_sqs_queue", func(r resource) bool { return r.Name == name })
}

func (s *stage) deploy(ctx context.Context) error {
	return s.apply(ctx, os.Getenv("OLDEST_PROVIDER"))
}

// upgrade reads nothing back, since its provider cannot read an alarm on moto.
var upgrade = []string{"-var=create_gateway=true", "-refresh=false"}

// addGateway is the upgrade in docs/deploy.md, but for the alarms and the dashboard.
func (s *stage) addGateway(ctx context.Context) error {
	targets := []string{"-target=module.drumbeat.aws_lambda_event_source_mapping.work", "-target=module.drumbeat.aws_lambda_event_source_mapping.dead"}
	if err := s.apply(ctx, os.Getenv("GATEWAY_PROVIDER"), append(targets, upgrade...)...); err != nil {
		return err
	}
	s.planAlarms(ctx)
	if err := s.checkURLPermissions(ctx); err != nil {
		return err
	}
	return s.shedMappings(ctx)
}

func (s *stage) terraform(ctx context.Context, args ...string) ([]byte, error) {
	secrets, _ := json.Marshal(map[string]string{ // strings always encode
		"database_url": s.databaseURL, "redis_url": s.redisURL, "slack_webhook_url": s.sandboxURL + "/slack", "secret": "rehearsal-link-secret",
		"mailgun_api_key": "sandbox-key", "mailgun_webhook_key": webhookKey, "twilio_auth_token": twilioToken,
	})
	environ := append(os.Environ(), "TF_DATA_DIR="+filepath.Join(s.work, "terraform"), "TF_CLI_ARGS=-no-color",
		"TF_VAR_programs="+s.programs, "TF_VAR_sandbox_url="+s.sandboxURL, "TF_VAR_secrets="+string(secrets))
	// S3 Control puts the account's ID before the endpoint's host. As the proxy, moto gets those requests too.
	environ = append(environ, "HTTP_PROXY="+s.moto.String(), "NO_PROXY=127.0.0.0/8", "no_proxy=127.0.0.0/8")
	return run(ctx, environ, "terraform", append([]string{"-chdir=scripts/rehearse"}, args...)...)
}

func (s *stage) statePath() string { return filepath.Join(s.work, "state") }

// apply uses the provider in that directory, and reads back what is deployed.
func (s *stage) apply(ctx context.Context, provider string, options ...string) error {
	for _, args := range [][]string{
		{"init", "-upgrade", "-plugin-dir=" + provider},
		// Most of the time goes in waiting for each queue to settle, so all wait at once.
		append([]string{"apply", "-auto-approve", "-parallelism=50", "-state=" + s.statePath()}, options...),
	} {
		if _, err := s.terraform(ctx, args...); err != nil {
			return err
		}
	}
	state, err := os.ReadFile(s.statePath())
	if err != nil {
		return err
	}
	if s.deployed, err = readState(state); err != nil {
		return err
	}
	// moto puts spaces in a redrive policy, and the next apply would spend 25 s on taking them out.
	return os.WriteFile(s.statePath(), redrivePolicy.ReplaceAllFunc(state, func(line []byte) []byte {
		return bytes.ReplaceAll(line, []byte(" "), nil)
	}), 0o600)
}

var redrivePolicy = regexp.MustCompile(`"redrive_policy": .*`)

func readState(text []byte) (*deployment, error) {
	var state struct {
		Outputs struct {
			Environment   struct{ Value map[string]string }
			SubscriberURL struct{ Value string } `json:"subscriber_url"`
			GatewayURL    struct{ Value string } `json:"gateway_url"`
			WebhookURL    struct{ Value string } `json:"webhook_url"`
			TwilioURL     struct{ Value string } `json:"twilio_url"`
			APIURL        struct{ Value string } `json:"api_url"`
		}
		Resources []struct {
			Module, Type string
			Instances    []struct{ Attributes resource }
		}
	}
	if err := json.Unmarshal(text, &state); err != nil {
		return nil, fmt.Errorf("read Terraform's state: %w", err)
	}
	outputs := state.Outputs
	d := &deployment{
		resources: map[string][]resource{}, environment: outputs.Environment.Value,
		subscriberURL: outputs.SubscriberURL.Value, gatewayURL: outputs.GatewayURL.Value, webhookURL: outputs.WebhookURL.Value,
		twilioURL: outputs.TwilioURL.Value, apiURL: outputs.APIURL.Value,
	}
	for _, r := range state.Resources {
		for _, instance := range r.Instances {
			if r.Module != "" {
				d.resources[r.Type] = append(d.resources[r.Type], instance.Attributes)
			}
		}
	}
	return d, nil
}

// shedMappings makes each queue again with the same attributes. On moto a
// mapping swallows its queue's messages, even after the mapping is deleted.
func (s *stage) shedMappings(ctx context.Context) error {
	client := sqs.NewFromConfig(awsAt(s.moto.String()))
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
