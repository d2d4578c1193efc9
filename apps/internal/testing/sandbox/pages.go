package sandbox

import (
	"bytes"
	_ "embed" // for the pages' templates
	"html/template"
	"net/http"
	"slices"
	"strconv"
)

const (
	messagesPerPage = 50
	slackPostsShown = 20

	// frame-src also stops a link in a mail from leading its frame elsewhere.
	pagePolicy = "default-src 'none'; style-src 'unsafe-inline'; frame-src 'self'; form-action 'self'; base-uri 'none'"
	// The sandbox directive holds even when a mail is opened outside its frame.
	mailPolicy = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; base-uri 'none'"
)

//go:embed pages.html
var pagesSource string

var pages = template.Must(template.New("pages").Parse(pagesSource))

type numberedMessage struct {
	Message

	Number int
}

type inboxPage struct {
	Stats        Stats
	Search       string
	Messages     []numberedMessage
	Newer, Older int // page numbers, or 0 for none
	Notes        []Note
	SlackPosts   []string
}

func (s *Server) handleInbox(w http.ResponseWriter, r *http.Request) {
	page, err := positiveParameter(r, "page", 1)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	inbox := inboxPage{Stats: s.Stats(), Search: addressParameter(r), Newer: page - 1}
	numbers, total := s.mailbox.newest(inbox.Search, (page-1)*messagesPerPage, messagesPerPage)
	for _, number := range numbers {
		inbox.Messages = append(inbox.Messages, numberedMessage{s.mailbox.message(number), number})
	}
	if page*messagesPerPage < total {
		inbox.Older = page + 1
	}
	inbox.Notes = s.newestNotes(inbox.Search, messagesPerPage)
	posts := s.SlackPosts()
	slices.Reverse(posts)
	inbox.SlackPosts = posts[:min(len(posts), slackPostsShown)]
	writePage(w, "inbox", inbox)
}

func (s *Server) handleMessagePage(w http.ResponseWriter, r *http.Request) {
	if message, found := s.requestedMessage(w, r); found {
		writePage(w, "message", message)
	}
}

func (s *Server) handleMessageHTML(w http.ResponseWriter, r *http.Request) {
	if message, found := s.requestedMessage(w, r); found {
		writeHTML(w, mailPolicy, message.HTML)
	}
}

// requestedMessage answers 404 itself when there is no such message.
func (s *Server) requestedMessage(w http.ResponseWriter, r *http.Request) (numberedMessage, bool) {
	number, err := strconv.Atoi(r.PathValue("number"))
	if err != nil || number < 0 || number >= s.Delivered() {
		http.NotFound(w, r)
		return numberedMessage{}, false
	}
	return numberedMessage{s.mailbox.message(number), number}, true
}

func writePage(w http.ResponseWriter, name string, data any) {
	var page bytes.Buffer
	if err := pages.ExecuteTemplate(&page, name, data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	writeHTML(w, pagePolicy, page.String())
}

func writeHTML(w http.ResponseWriter, policy, markup string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Dns-Prefetch-Control", "off")
	response{http.StatusOK, markup}.write(w)
}
