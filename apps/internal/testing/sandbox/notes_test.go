package sandbox_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

func TestNotesNeedCredentialsTakeFaultsAndAreShownAsText(t *testing.T) {
	t.Parallel()
	box, sid := sandbox.New(sandbox.Options{}), "AC"+strings.Repeat("0", 32)
	messages, sms := "/2010-04-01/Accounts/"+sid+"/Messages.json", "From=Drumbeat&To=%2B821012345678&Body=<b>"
	for _, step := range []struct {
		method, path, token, body string
		status                    int
		shows                     string
	}{
		{"POST", "/3/device/a1", "", `{"aps":{}}`, 0, ""}, // not HTTP/2
		{"POST", "/token", "", "grant_type=urn:ietf:params:oauth:grant-type:jwt-bearer&assertion=a.b.c", 400, "invalid_grant"},
		{"POST", "/v1/projects/sandbox-project/messages:send", "", `{"message":{"token":"a"}}`, 401, "UNAUTHENTICATED"},
		{"POST", "/webhook", "", `{"messages":[{}]}`, 401, ""},
		{"POST", messages, "wrong", sms, 401, "20003"},
		{"POST", "/api/faults", "", `{"target":"sms","address":"+821012345678","status":429,"times":1}`, 201, ""},
		{"POST", messages, "sandbox-auth-token", sms, 429, "20429"},
		{"GET", "/api/notes", "", "", 200, "[]"},
		{"POST", messages, "sandbox-auth-token", sms, 201, "queued"},
		{"GET", "/api/notes?to=%2B821012345678", "", "", 200, `"body":"<b>"`},
		{"GET", "/", "", "", 200, "<td>&lt;b&gt;</td>"},
	} {
		request, got := httptest.NewRequestWithContext(t.Context(), step.method, step.path, strings.NewReader(step.body)), httptest.NewRecorder()
		request.SetBasicAuth(sid, step.token)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		func() {
			defer func() {
				if recover() == any(http.ErrAbortHandler) {
					got.Code = 0
				}
			}()
			box.ServeHTTP(got, request)
		}()
		if got.Code != step.status || !strings.Contains(got.Body.String(), step.shows) {
			t.Errorf("%s %s: got %d %.200s, want %d %s", step.method, step.path, got.Code, got.Body, step.status, step.shows)
		}
	}
}
