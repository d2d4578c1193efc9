package sandbox

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// A List is one of the three lists of addresses that Mailgun keeps for a domain.
type List string

// The lists, by their names in Mailgun's paths.
const (
	Bounces      List = "bounces"
	Complaints   List = "complaints"
	Unsubscribes List = "unsubscribes"
)

const defaultListPage, largestListPage = 100, 1000

// A Suppression is an entry of a [List].
type Suppression struct {
	Address string `json:"address"`
	// Error is for a bounce.
	Error string `json:"error,omitempty"`
	// Tags is for an unsubscribe. The default is "*", which stands for all mail.
	Tags []string `json:"tags,omitempty"`
}

type listItem struct {
	Suppression

	Code      string `json:"code,omitempty"`
	CreatedAt string `json:"created_at"`
}

// Suppress adds entries to a list, or replaces those with the same address. Mail to them is still delivered.
func (s *Server) Suppress(list List, entries ...Suppression) {
	now := s.options.Now().UTC().Format(time.RFC1123)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entry := range entries {
		item := listItem{Suppression: entry, CreatedAt: now}
		if list == Bounces {
			item.Code = "550"
		} else if list == Unsubscribes && len(entry.Tags) == 0 {
			item.Tags = []string{"*"}
		}
		s.lists[list][entry.Address] = item
	}
}

// handleList names a next page even after the last, as Mailgun does, so only an empty page ends a list.
func (s *Server) handleList(list List) handler {
	return func(_ http.ResponseWriter, r *http.Request) response {
		if refusal := authorize(r, DefaultAPIKey); refusal.status != 0 {
			return refusal
		}
		limit, err := positiveParameter(r, "limit", defaultListPage)
		if err != nil {
			return badRequest(err)
		}
		last := r.URL.Query().Get("address")
		items := s.itemsAfter(list, last, min(limit, largestListPage))
		if len(items) > 0 {
			last = items[len(items)-1].Address
		}
		query := url.Values{"page": {"next"}, "address": {last}, "limit": {strconv.Itoa(limit)}}
		next := url.URL{Scheme: "http", Host: r.Host, Path: r.URL.Path, RawQuery: query.Encode()}
		return jsonResponse(http.StatusOK, fields{"items": items, "paging": fields{"next": next.String()}})
	}
}

func (s *Server) itemsAfter(list List, last string, limit int) []listItem {
	s.mu.Lock()
	defer s.mu.Unlock()
	items := []listItem{}
	for _, address := range slices.Sorted(maps.Keys(s.lists[list])) {
		if address > last && len(items) < limit {
			items = append(items, s.lists[list][address])
		}
	}
	return items
}
