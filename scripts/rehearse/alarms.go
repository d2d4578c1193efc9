package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// planAlarms reads the alarms from a plan, since the upgrade has to leave its own out. The steps go on meanwhile.
func (s *rehearsal) planAlarms(ctx context.Context) {
	s.alarms = sync.OnceValues(func() (alarms []resource, err error) {
		path := filepath.Join(s.work, "plan")
		if _, err := s.terraform(ctx, "plan", upgrade, "-refresh=false", "-out="+path, "-state="+s.statePath()); err != nil {
			return nil, err
		}
		text, err := s.terraform(ctx, "show", "-json", path)
		var plan struct {
			Changes []struct {
				Type   string
				Change struct{ After resource }
			} `json:"resource_changes"`
		}
		if err == nil {
			err = json.Unmarshal(text, &plan)
		}
		for _, c := range plan.Changes {
			if c.Type == "aws_cloudwatch_metric_alarm" {
				alarms = append(alarms, c.Change.After)
			}
		}
		return alarms, err
	})
	var planning sync.WaitGroup
	planning.Go(func() { _, _ = s.alarms() }) // checkLogs reads the result
	s.t.Cleanup(planning.Wait)
}

var emulatorLine = regexp.MustCompile(`^(START|END|REPORT) RequestId`)

// checkLogs ties the alarms to the code: one whose metric or dimensions nobody publishes could never fire.
func (s *rehearsal) checkLogs(context.Context) error {
	published := map[string]bool{}
	for _, f := range s.functions {
		for line := range strings.Lines(f.emulator.Log()) {
			// The last line may be half written.
			if emulatorLine.MatchString(line) || !strings.HasSuffix(line, "\n") {
				continue
			}
			if strings.Contains(line, "not a setting") || strings.Contains(line, loginCode) {
				return fmt.Errorf("%s logged %s", f.FunctionName, line)
			}
			if err := noteMetrics(line, published); err != nil {
				return fmt.Errorf("%s logged %q: %w", f.FunctionName, line, err)
			}
		}
	}
	alarms, err := s.alarms()
	if err != nil || len(alarms) <= len(s.deployed.resources["aws_cloudwatch_metric_alarm"]) {
		return errors.Join(errors.New("the plan adds no alarm for the gateway or the API"), err)
	}
	var errs []error
	for _, alarm := range alarms {
		ours := alarm.Namespace != "" && !strings.HasPrefix(alarm.Namespace, "AWS/")
		if watched := metricKey(alarm.Namespace, alarm.MetricName, alarm.Dimensions); ours && !published[watched] {
			errs = append(errs, fmt.Errorf("the alarm %s watches %s, which no function published", alarm.AlarmName, watched))
		}
	}
	return errors.Join(errs...)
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
