package lambda_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app/lambda"
	"github.com/drumbeat-mail/drumbeat/apps/internal/http/access"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestASessionWorksAcrossLambdaInstancesAndTestsAreOptIn(t *testing.T) {
	t.Parallel()
	const domain = "abc.lambda-url.us-east-1.on.aws" // only ever text
	r := newLambdaRig(t)
	r.AddCampaign("terms", testsite.Columns{"send_at": nil, "html_body": strings.Repeat("<i>", 600_000)})
	plain, sending := r.newFunction(lambda.Gateway), r.newFunction(lambda.Gateway, "DRUMBEAT_CONSOLE_TEST_SENDS=true")
	cookies := []string{"other=1"}
	request := func(function *lambda.Function, method, target, body string, status int) (response events.LambdaFunctionURLResponse) {
		t.Helper()
		event := events.LambdaFunctionURLRequest{Body: body, Cookies: cookies, Headers: map[string]string{"origin": "https://" + domain}}
		event.RawPath, event.RawQueryString, _ = strings.Cut("/console/"+target, "?")
		event.RequestContext.DomainName, event.RequestContext.HTTP.Method, event.RequestContext.HTTP.SourceIP = domain, method, "192.0.2.1"
		payload, _ := json.Marshal(event)
		answer, err := function.Invoke(t.Context(), payload)
		r.Check(err)
		if r.Check(json.Unmarshal(answer, &response)); response.StatusCode != status || len(answer) > 6<<20 {
			t.Fatalf("%s %s: %d, in %d bytes", method, target, response.StatusCode, len(answer))
		}
		return response
	}
	id, secret, err := r.App.Keys.Create(t.Context(), "ada", access.Operator, pace.Pace{})
	r.Check(err)
	set := request(sending, "POST", "sign-in", "key="+id+":"+secret, http.StatusSeeOther).Cookies
	if len(set) != 1 || !strings.Contains(set[0], "HttpOnly; Secure; SameSite=Lax") {
		t.Fatalf("the cookies are %q", set)
	}
	cookies = append(cookies, strings.Split(set[0], ";")[0])
	page := request(plain, "GET", "campaign?name=terms", "", http.StatusOK).Body
	if !strings.Contains(page, "set console_test_sends = true") {
		t.Error("the page does not say what a test send lacks")
	}
	request(plain, "GET", "preview?name=terms", "", http.StatusOK)
	form := "name=terms&to=me@example.com&csrf=" + regexp.MustCompile(`name="csrf" value="(.+?)"`).FindStringSubmatch(page)[1]
	r.Exec(`UPDATE drumbeat.campaigns SET html_body = NULL`)
	request(plain, "POST", "test", form, http.StatusConflict)
	request(sending, "POST", "test", form, http.StatusSeeOther)
	if link := testsite.LinkIn(r.LastTo("me@example.com")); !strings.HasPrefix(link, "https://"+domain+"/u/") || len(r.Box.Messages()) != 1 {
		t.Errorf("%d tests were sent, the last with the link %q", len(r.Box.Messages()), link)
	}
	request(plain, "POST", "sign-out", form, http.StatusSeeOther)
	request(sending, "GET", "", "", http.StatusSeeOther)
}
