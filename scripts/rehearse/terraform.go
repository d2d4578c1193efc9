package main

import (
	"encoding/json"
	"fmt"
	"maps"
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

// deploy makes every queue first, and keeps those of single messages out of the state until the upgrade.
// The provider waits 25 s on a dead-letter queue and 25 s more on its source, and so this waits only once.
func (s *rehearsal) deploy() {
	s.useProvider("OLDEST_PROVIDER")
	s.apply(upgrade, "-target=aws_sqs_queue.subscriber", inModule+"aws_sqs_queue.work", inModule+"aws_s3_bucket_lifecycle_configuration.results")
	s.allQueues = map[string][]instance{}
	s.editQueues(func(resource string, queues []instance) []instance {
		s.allQueues[resource] = slices.Clone(queues)
		return slices.DeleteFunc(queues, func(queue instance) bool { return strings.HasPrefix(fmt.Sprint(queue["index_key"]), "instant") })
	})
	s.apply()
}

const inModule = "-target=module.drumbeat."

// addGateway is the upgrade in docs/guides/deploy.md, but for the alarms and the dashboard: this provider cannot read an alarm on moto.
func (s *rehearsal) addGateway() {
	s.editQueues(func(resource string, _ []instance) []instance { return s.allQueues[resource] })
	s.useProvider("GATEWAY_PROVIDER")
	s.apply(upgrade, inModule+"aws_lambda_event_source_mapping.work", inModule+"aws_lambda_event_source_mapping.dead")
	s.planning.Go(func() error { return servers.Try(s.readPlannedAlarms) })
	s.Cleanup(func() { _ = s.planning.Wait() }) // checkLogs reads the result
	s.checkURLPermissions()
	s.recreateQueues()
}

func (s *rehearsal) terraform(args ...string) []byte {
	secrets := servers.Must(json.Marshal(map[string]string{
		"database_url": s.DB.Config().ConnString(), "redis_url": s.redisURL, "slack_webhook_url": s.sandbox.URL + "/slack", "secret": "rehearsal-link-secret",
		"mailgun_api_key": "sandbox-key", "mailgun_webhook_key": webhookKey, "twilio_auth_token": twilioToken,
	}))
	environ := append(os.Environ(), "TF_DATA_DIR="+filepath.Join(s.work, "terraform"), "TF_CLI_ARGS=-no-color",
		"TF_VAR_programs="+s.programs, "TF_VAR_sandbox_url="+s.sandbox.URL, "TF_VAR_secrets="+string(secrets))
	// S3 Control puts the account's ID before the endpoint's host. As the proxy, moto gets those requests too.
	environ = append(environ, "HTTP_PROXY="+s.moto.String(), "NO_PROXY=127.0.0.0/8", "no_proxy=127.0.0.0/8")
	return servers.Must(servers.Program{Path: "terraform", Env: environ}.Output(s.ctx, append([]string{"-chdir=scripts/rehearse"}, args...)...))
}

// useProvider takes the one in the directory that a variable names.
func (s *rehearsal) useProvider(variable string) {
	s.terraform("init", "-upgrade", "-plugin-dir="+os.Getenv(variable))
}

// apply also reads back what is deployed.
func (s *rehearsal) apply(options ...string) {
	// Most of the time goes in waiting for each queue to settle, so all wait at once.
	s.terraform(append([]string{"apply", "-auto-approve", "-refresh=false", "-parallelism=50", "-state=" + s.statePath()}, options...)...)
	s.deployed = s.readState()
	// moto puts spaces in a redrive policy, and the next apply would spend 25 s on taking them out.
	s.editQueues(func(_ string, queues []instance) []instance {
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
func (s *rehearsal) recreateQueues() {
	queues := slices.Clone(s.deployed.resources["aws_sqs_queue"])
	// A dead-letter queue has no policy, and so comes before the queue that names it.
	slices.SortFunc(queues, func(a, b resource) int { return strings.Compare(a.RedrivePolicy, b.RedrivePolicy) })
	for _, q := range queues {
		old := servers.Must(s.sqs.GetQueueAttributes(s.ctx, &sqs.GetQueueAttributesInput{QueueUrl: &q.URL, AttributeNames: []types.QueueAttributeName{"All"}}))
		maps.DeleteFunc(old.Attributes, func(name, _ string) bool {
			return name == "QueueArn" || strings.HasPrefix(name, "Approximate") || strings.HasSuffix(name, "Timestamp")
		})
		servers.Must(s.sqs.DeleteQueue(s.ctx, &sqs.DeleteQueueInput{QueueUrl: &q.URL}))
		servers.Must(s.sqs.CreateQueue(s.ctx, &sqs.CreateQueueInput{QueueName: &q.Name, Attributes: old.Attributes}))
	}
}
