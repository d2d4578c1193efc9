package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// deployment is the module's resources, as Terraform read them back from moto.
type deployment struct {
	resources map[string][]resource
	outputs   map[string]struct{ Value json.RawMessage }
}

func (d *deployment) output(name string) string { return servers.Decode[string](d.outputs[name].Value) }

func (d *deployment) environment() map[string]string {
	return servers.Decode[map[string]string](d.outputs["environment"].Value)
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

func (s *rehearsal) readState() *deployment {
	var state struct {
		Outputs   map[string]struct{ Value json.RawMessage }
		Resources []struct {
			Module, Type string
			Instances    []struct{ Attributes resource }
		}
	}
	s.Check(json.Unmarshal(servers.Must(os.ReadFile(s.statePath())), &state))
	d := &deployment{resources: map[string][]resource{}, outputs: state.Outputs}
	for _, r := range state.Resources {
		for _, instance := range r.Instances {
			if r.Module != "" {
				d.resources[r.Type] = append(d.resources[r.Type], instance.Attributes)
			}
		}
	}
	return d
}

func (s *rehearsal) statePath() string { return filepath.Join(s.work, "state") }

// instance is one of a resource's instances, as the state holds it.
type instance = map[string]any

// editQueues rewrites the instances of each aws_sqs_queue in the state.
func (s *rehearsal) editQueues(edit func(resource string, queues []instance) []instance) {
	state := servers.Decode[map[string]any](servers.Must(os.ReadFile(s.statePath())))
	for _, entry := range state["resources"].([]any) {
		if r := entry.(map[string]any); r["type"] == "aws_sqs_queue" {
			var queues []instance
			for _, queue := range r["instances"].([]any) {
				queues = append(queues, queue.(instance))
			}
			r["instances"] = edit(r["name"].(string), queues)
		}
	}
	s.Check(os.WriteFile(s.statePath(), servers.Must(json.Marshal(state)), 0o600))
}
