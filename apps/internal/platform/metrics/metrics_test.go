package metrics_test

import (
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/metrics"
)

func TestMetricsAreOneLineInTheEmbeddedFormat(t *testing.T) {
	t.Parallel()
	var out strings.Builder

	err := metrics.Write(&out, time.UnixMilli(1799139600123), metrics.Dimensions{"Lane": "email", "FunctionName": "a\nb"},
		metrics.Count("Backlog", 20_000_000), metrics.Seconds("Stalled", 1900*time.Millisecond))

	const want = `{"Backlog":20000000,"FunctionName":"a\nb","Lane":"email","Stalled":1,"_aws":{"CloudWatchMetrics":[{` +
		`"Dimensions":[["FunctionName","Lane"]],"Metrics":[{"Name":"Backlog","Unit":"Count"},{"Name":"Stalled","Unit":"Seconds"}],` +
		`"Namespace":"Drumbeat"}],"Timestamp":1799139600123}}` + "\n"
	if err != nil || out.String() != want {
		t.Errorf("got %s (error %v), want %s", &out, err, want)
	}
}
