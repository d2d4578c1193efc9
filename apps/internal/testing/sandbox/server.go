// Package sandbox is a local stand-in for Mailgun, APNs, FCM, Twilio, Slack
// and webhook receivers. It refuses what they refuse, renders each message as its recipient
// would get it, and can be told to fail. It imports nothing else of Drumbeat,
// so that it cannot share a mistake with the code that it judges.
//
// A test needs no socket:
//
//	box := sandbox.New(sandbox.Options{})
//	client := box.Client() // reaches box, whatever the URL's host
//
// To lose the answer to a call that was accepted:
//
//	box.OnSend(func(sandbox.Call) sandbox.Answer {
//		return sandbox.Answer{Accept: true, HangUp: true}
//	})
//
// And to see what came of it:
//
//	copies := box.Copies()["ada@example.com"]
package sandbox

import (
	"cmp"
	"net/http"
	"sync"
	"time"
)

// The values that an empty field of [Options] takes.
const (
	DefaultAPIKey     = "sandbox-key"
	DefaultSendingKey = "sandbox-sending-key"
	DefaultWebhookKey = "sandbox-webhook-key"
	DefaultDomain     = "mg.example.com"
)

// Options configures a [Server]. The zero value is ready to use.
type Options struct {
	// APIKey is the account key, which may send and read logs and lists.
	APIKey string
	// SendingKey is the domain's key, which may only send.
	SendingKey string
	// WebhookKey signs webhooks.
	WebhookKey string
	// Domain is the one sending domain that exists.
	Domain string
	// DeadToken is how an unregistered push token starts. The default is "dead".
	DeadToken string
	// Now is the clock. The default is [time.Now].
	Now func() time.Time
	// Latency is a real delay between taking a send and answering it.
	Latency time.Duration
	// LogLag is how long, by Now, an accepted call stays out of the log.
	LogLag time.Duration
	// SlackRateLimit enforces one Slack post a second, by Now.
	SlackRateLimit bool
}

// Server is the sandbox. It is an [http.Handler], and safe for concurrent use.
type Server struct {
	options Options
	routes  *http.ServeMux
	mailbox mailbox
	// bearers holds when each of APNs's JWTs was issued, so that it is verified once.
	bearers sync.Map

	mu            sync.Mutex // guards the rest
	hooks         hooks
	faults        []fault
	templates     map[string]Template
	slackPosts    []string
	nextSlackPost time.Time
	events        []Event
	notes         []Note
	lists         map[List]map[string]listItem // by address
}

// New returns an empty sandbox.
func New(options Options) *Server {
	options.APIKey = cmp.Or(options.APIKey, DefaultAPIKey)
	options.SendingKey = cmp.Or(options.SendingKey, DefaultSendingKey)
	options.WebhookKey = cmp.Or(options.WebhookKey, DefaultWebhookKey)
	options.Domain = cmp.Or(options.Domain, DefaultDomain)
	options.DeadToken = cmp.Or(options.DeadToken, "dead")
	if options.Now == nil {
		options.Now = time.Now
	}
	s := &Server{options: options, routes: http.NewServeMux(), templates: map[string]Template{}}
	s.lists = map[List]map[string]listItem{Bounces: {}, Complaints: {}, Unsubscribes: {}}

	s.routes.HandleFunc("POST /v3/{domain}/messages", s.handleSend)
	s.routes.HandleFunc("POST /v1/analytics/logs", s.handleLogs)
	for list := range s.lists {
		s.routes.HandleFunc("GET /v3/{domain}/"+string(list), s.handleList(list))
	}
	s.routes.HandleFunc("POST /slack", s.handleSlack)
	s.routes.HandleFunc("POST /events", s.handleEvent)
	s.routes.HandleFunc("POST /3/device/{token}", s.handleAPNs)
	s.routes.HandleFunc("POST /token", s.handleGrant)
	s.routes.HandleFunc("POST /v1/projects/{project}/messages:send", s.handleFCM)
	s.routes.HandleFunc("POST /2010-04-01/Accounts/{sid}/Messages.json", s.handleSMS)
	s.routes.HandleFunc("GET /2010-04-01/Accounts/{file}", s.handleTwilioAccount)
	s.routes.HandleFunc("POST /webhook", s.handleBatch)

	s.routes.HandleFunc("GET /{$}", s.handleInbox)
	s.routes.HandleFunc("GET /messages/{number}", s.handleMessagePage)
	s.routes.HandleFunc("GET /messages/{number}/html", s.handleMessageHTML)
	s.routes.Handle("/api/", s.scriptAPI())
	s.routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "Not Found")
	})
	return s
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.routes.ServeHTTP(w, r)
}

// HTTPServer returns a server for s that also speaks HTTP/2 without TLS, as APNs needs.
// With httptest, set it as the Config of an unstarted server.
func (s *Server) HTTPServer() *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{Handler: s, Protocols: &protocols, ReadHeaderTimeout: 10 * time.Second}
}
