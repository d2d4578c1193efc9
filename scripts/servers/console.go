package servers

import (
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
)

// Console is someone who has signed in to Drumbeat's console, and uses it without a browser.
type Console struct {
	t      *Script
	origin string
	client Client
	page   string
}

// SignIn takes the gateway's URL. The key also goes with each request, for what is outside the console.
func SignIn(t *Script, origin, key string) *Console {
	c := &Console{t: t, origin: origin, client: Client{Header: map[string]string{"Origin": origin, "Authorization": "Bearer " + key}, Status: http.StatusOK}}
	c.client.HTTP.Jar, _ = cookiejar.New(nil) // it never fails
	c.Submit("sign-in", url.Values{"key": {key}})
	return c
}

// Open returns the page at a path of the gateway.
func (c *Console) Open(path string) string {
	c.page = string(Must(c.client.Do(c.t.Context(), http.MethodGet, c.origin+path, "")))
	return c.page
}

var hiddenField = regexp.MustCompile(`<input type="hidden" name="([^"]+)" value="([^"]*)">`)

// Submit sends what was typed with the hidden fields of the latest page, and returns the next.
func (c *Console) Submit(action string, typed url.Values) string {
	for _, field := range hiddenField.FindAllStringSubmatch(c.page, -1) {
		typed.Add(field[1], html.UnescapeString(field[2]))
	}
	c.page = string(Must(c.client.Do(c.t.Context(), http.MethodPost, c.origin+"/console/"+action, typed.Encode())))
	return c.page
}
