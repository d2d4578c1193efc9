package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// readPlannedAlarms reads the alarms from a plan, since the upgrade has to leave its own out. The steps go on meanwhile.
func (s *rehearsal) readPlannedAlarms() {
	type plan struct {
		Changes []struct {
			Type   string
			Change struct{ After resource }
		} `json:"resource_changes"`
	}
	path := filepath.Join(s.work, "plan")
	s.terraform("plan", upgrade, "-refresh=false", "-out="+path, "-state="+s.statePath())
	for _, c := range servers.Decode[plan](s.terraform("show", "-json", path)).Changes {
		if c.Type == "aws_cloudwatch_metric_alarm" {
			s.alarms = append(s.alarms, c.Change.After)
		}
	}
}

var emulatorLine = regexp.MustCompile(`^(START|END|REPORT) RequestId`)

// checkLogs ties the alarms to the code: one whose metric or dimensions nobody publishes could never fire.
func (s *rehearsal) checkLogs() {
	published := map[string]bool{}
	for _, f := range s.functions {
		for line := range strings.Lines(f.emulator.Log()) {
			// The last line may be half written.
			if emulatorLine.MatchString(line) || !strings.HasSuffix(line, "\n") {
				continue
			}
			if strings.Contains(line, "not a setting") || strings.Contains(line, loginCode) {
				s.Fatalf("%s logged %s", f.FunctionName, line)
			}
			if err := noteMetrics(line, published); err != nil {
				s.Fatalf("%s logged %q: %v", f.FunctionName, line, err)
			}
		}
	}
	s.Check(s.planning.Wait())
	if len(s.alarms) <= len(s.deployed.resources["aws_cloudwatch_metric_alarm"]) {
		s.Fatalf("the plan adds no alarm for the gateway or the API")
	}
	var errs []error
	for _, alarm := range s.alarms {
		ours := alarm.Namespace != "" && !strings.HasPrefix(alarm.Namespace, "AWS/")
		if watched := metricKey(alarm.Namespace, alarm.MetricName, alarm.Dimensions); ours && !published[watched] {
			errs = append(errs, fmt.Errorf("the alarm %s watches %s, which no function published", alarm.AlarmName, watched))
		}
	}
	s.Check(errors.Join(errs...))
}

func metricKey(namespace, name string, dimensions map[string]string) string {
	return fmt.Sprint(namespace, "/", name, " ", dimensions)
}

func noteMetrics(line string, published map[string]bool) error {
	var fields map[string]any
	var embedded struct {
		AWS struct {
			CloudWatchMetrics []struct {
				Namespace  string
				Dimensions [][]string
				Metrics    []struct{ Name string }
			}
		} `json:"_aws"`
	}
	if err := errors.Join(json.Unmarshal([]byte(line), &fields), json.Unmarshal([]byte(line), &embedded)); err != nil {
		return err
	}
	for _, group := range embedded.AWS.CloudWatchMetrics {
		for _, names := range group.Dimensions {
			dimensions := map[string]string{}
			for _, name := range names {
				dimensions[name], _ = fields[name].(string)
			}
			for _, metric := range group.Metrics {
				_, isNumber := fields[metric.Name].(float64)
				published[metricKey(group.Namespace, metric.Name, dimensions)] = isNumber
			}
		}
	}
	return nil
}
