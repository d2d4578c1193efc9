package console

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// bearerAsBasic takes "Bearer key:secret" too, which is all that some scrapers can send.
func bearerAsBasic(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
			id, secret, _ := strings.Cut(strings.TrimSpace(token), ":")
			r = r.Clone(r.Context())
			r.SetBasicAuth(id, secret)
		}
		next.ServeHTTP(w, r)
	})
}

// metrics are all gauges read from the ledger, so every process gives the same answer.
func (c *Console) metrics(w http.ResponseWriter, r *http.Request, _ []byte) error {
	ctx := r.Context()
	health, err := c.Report.System.Health(ctx)
	if err != nil {
		return err
	}
	runs, err := c.Report.Runs.Statuses(ctx, "", 0)
	if err != nil {
		return err
	}
	lanes, err := c.Report.System.Lanes(ctx, runs)
	if err != nil {
		return err
	}
	installation, err := c.Ledger.Installation(ctx)
	if err != nil {
		return err
	}

	var e exposition
	e.gauge("open_dead_letters", "Dead letters that wait for a person.").add(float64(health.OpenDeadLetters))
	e.gauge("failing_deliveries", "Notices and events that have been tried in vain.").add(float64(health.FailingDeliveries))
	if at := installation.LastTick; at != nil {
		e.gauge("last_tick_timestamp_seconds", "When the scheduler last recorded a tick.").add(float64(at.Unix()))
	}
	e.gauge("lane_backlog", "People or single messages that are pending, without those of paused runs.")
	for _, lane := range lanes {
		e.add(float64(lane.Backlog), "lane", lane.Name)
	}
	e.gauge("lane_held", "1 while the lane is held.")
	for _, lane := range lanes {
		e.add(map[bool]float64{true: 1}[lane.Held], "lane", lane.Name)
	}
	e.gauge("lane_stalled_seconds", "The longest wait for progress that the pace does not explain.")
	for _, lane := range health.Lanes {
		e.add(lane.Stalled.Seconds(), "lane", lane.Lane)
	}
	e.gauge("run_state", "1 for the state of each unfinished run.")
	for _, run := range runs {
		e.add(1, "run", fmt.Sprint(run.RunID), "campaign", run.Campaign, "state", string(run.State))
	}
	e.gauge("run_people", "The people of each unfinished run, by outcome.")
	for _, run := range runs {
		for _, count := range counts(run) {
			e.add(float64(count.People), "run", fmt.Sprint(run.RunID), "campaign", run.Campaign, "outcome", count.Outcome)
		}
	}
	send(w, http.StatusOK, "text/plain; version=0.0.4; charset=utf-8", "sandbox", e.text.Bytes())
	return nil
}

// exposition is Prometheus's text format.
type exposition struct {
	text bytes.Buffer
	name string
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (e *exposition) gauge(name, help string) *exposition {
	e.name = "drumbeat_" + name
	fmt.Fprintf(&e.text, "# HELP %s %s\n# TYPE %[1]s gauge\n", e.name, help)
	return e
}

// add gives the latest gauge a sample. labels are names and values in turn.
func (e *exposition) add(value float64, labels ...string) {
	var pairs []string
	for i := 0; i < len(labels); i += 2 {
		pairs = append(pairs, labels[i]+`="`+labelEscapes.Replace(labels[i+1])+`"`)
	}
	fmt.Fprintln(&e.text, strings.TrimSuffix(e.name+"{"+strings.Join(pairs, ",")+"}", "{}"), strconv.FormatFloat(value, 'f', -1, 64))
}
