package sandbox

import (
	_ "embed" // for the pages' templates
	"html/template"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

const (
	messagesPerPage = 50
	slackPostsShown = 20

	// frame-src also stops a link in a mail from leading its frame elsewhere.
	pagePolicy = "default-src 'none'; style-src 'unsafe-inline'; frame-src 'self'; form-action 'self'; base-uri 'none'"
	// The sandbox directive holds even when a mail is opened outside its frame.
	mailPolicy = "sandbox allow-popups allow-popups-to-escape-sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; base-uri 'none'"
)

// A link opens a new tab, as in a mail reader. Of two attributes with one name, the first counts.
var linkStart = regexp.MustCompile(`(?i)<(a|area)\s`)

//go:embed pages.html
var pagesSource string

var pages = template.Must(template.New("pages").Parse(pagesSource))

type inboxPage struct {
	Stats        Stats
	Search       string
	Deliveries   []delivery
	Newer, Older int // page numbers, or 0 for none
	Notes        []Note
	SlackPosts   []string
}

func (s *Server) handleInbox(w http.ResponseWriter, r *http.Request) response {
	page, err := positiveParameter(r, "page", 1)
	if err != nil {
		return response{http.StatusBadRequest, err.Error() + "\n"}
	}
	search := addressParameter(r)
	found := s.mailbox.to(search)
	inbox := inboxPage{
		Stats: s.Stats(), Search: search, Newer: page - 1,
		Deliveries: newest(found, (page-1)*messagesPerPage, messagesPerPage),
		Notes:      s.newestNotes(search, messagesPerPage),
		SlackPosts: newest(s.SlackPosts(), 0, slackPostsShown),
	}
	if page*messagesPerPage < len(found) {
		inbox.Older = page + 1
	}
	return renderPage(w, "inbox", inbox)
}

// handleMessage serves a message's page, one of its files or, under /html, the HTML that the page frames.
func (s *Server) handleMessage(w http.ResponseWriter, r *http.Request) response {
	number, err := strconv.Atoi(r.PathValue("number"))
	if err != nil || number < 0 || number >= s.Delivered() {
		return response{http.StatusNotFound, "404 page not found\n"}
	}
	found := s.mailbox.to("")[number]
	if file := r.PathValue("file"); file != "" {
		return serveFile(w, found.batch.Files, file)
	}
	if strings.HasSuffix(r.URL.Path, "/html") {
		return htmlResponse(w, mailPolicy, linkStart.ReplaceAllString(found.Message().withImages(), `<$1 target="_blank" rel="noreferrer" `))
	}
	return renderPage(w, "message", found)
}

func renderPage(w http.ResponseWriter, name string, data any) response {
	var page strings.Builder
	if err := pages.ExecuteTemplate(&page, name, data); err != nil {
		return response{http.StatusInternalServerError, err.Error()}
	}
	return htmlResponse(w, pagePolicy, page.String())
}

func htmlResponse(w http.ResponseWriter, policy, markup string) response {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Dns-Prefetch-Control", "off")
	return response{http.StatusOK, markup}
}
