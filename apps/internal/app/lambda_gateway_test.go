package app_test

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestLambdasTakeARequestToTheInstantLaneAndACampaignToItsOwn(t *testing.T) {
	t.Parallel()
	const instantURL, smsURL = "http://127.0.0.1:0/1/test-instant-sms.fifo", "http://127.0.0.1:0/1/test-sms.fifo"
	r := newLambdaRig(t, testsite.WithChannels("INSTANT_SMS_QUEUE_URL="+instantURL, "SMS_QUEUE_URL="+smsURL)...)
	r.AddUsers(1)
	r.AddPhonesAndDevices()
	r.AddCodeTemplates()
	gateway := r.newFunction(app.GatewayLambda)
	instant, sms := r.newFunction(app.SenderLambda, "DRUMBEAT_LANE=instant"), r.newFunction(app.SenderLambda, "DRUMBEAT_LANE=sms")
	for _, function := range []*app.Lambda{gateway, instant, sms, r.scheduler, r.extractor} {
		function.UseQueues(map[string]queue.Queue{
			extractQueueURL: r.Queues.Extract, emailQueueURL: r.Queues.Lanes["email"], smsURL: r.Queues.Lanes["sms"], instantURL: r.Queues.Instant["sms"],
		})
	}
	id, secret, err := r.App.Keys.Create(t.Context(), "login", access.Sender, pace.Pace{})
	r.Check(err)
	invoke := func(function *app.Lambda, event any) []byte {
		payload, _ := json.Marshal(event)
		answer, err := function.Invoke(t.Context(), payload)
		r.Check(err)
		return answer
	}
	request := func(method, path, body string, status int, part string) {
		t.Helper()
		event := events.LambdaFunctionURLRequest{
			RawPath: path, Body: base64.StdEncoding.EncodeToString([]byte(body)), IsBase64Encoded: true,
			Headers: map[string]string{"authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte(id+":"+secret))},
		}
		event.RequestContext.HTTP.Method = method
		var response events.LambdaFunctionURLResponse
		if r.Check(json.Unmarshal(invoke(gateway, event), &response)); response.StatusCode != status || !strings.Contains(response.Body, part) {
			t.Fatalf("%s %s: %+v", method, path, response)
		}
	}

	request("POST", "/v1/notifications", `{"event_id": "e 1", "user_id": 1, "template": "sms", "data": {"code": 1}}`, 202, "pending")
	request("POST", "/v1/notifications", `{"event_id": "e 2", "user_id": 1, "template": "push", "data": {"code": 1}}`, 422, "no provider here")
	request("GET", "/%zz", "", 400, "cannot be read")
	delivery, _, _ := r.Queues.Instant["sms"].Receive(t.Context())
	invoke(instant, events.SQSEvent{Records: []events.SQSMessage{{Body: delivery.Body, EventSourceARN: "arn:aws:sqs:us-east-1:1:test-instant-sms.fifo"}}})
	request("GET", "/v1/notifications/e%201", "", 200, `"outcome":"sent"`)

	r.AddCampaign("text", testsite.On("sms"))
	r.AddCampaign("push", testsite.On("push"))
	invoke(r.scheduler, struct{}{})
	r.mustDeliver(r.Queues.Extract, r.extractor)
	r.mustDeliver(r.Queues.Lanes["sms"], sms)
	r.WantCounts("text", "sending sent=1")
	if detail := r.Detail("push"); !strings.Contains(detail, "it has no lane") {
		t.Errorf("a channel with no queue has the detail %q", detail)
	}
}
