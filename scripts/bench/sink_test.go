package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestSinkPassesOnlyEveryoneExactlyOnce(t *testing.T) {
	t.Parallel()
	for want, calls := range map[string][][]int{
		"":                              {{3, 1}, {2}},
		"1 were missed":                 {{1, 3}},
		"were 1 second copies":          {{1, 2}, {2, 3}},
		"nobody":                        {{1, 2, 3, 5}},
		"berg4@example.com\" is nobody": {{1, 2, 3, 4}},
	} {
		s := &sink{}
		s.expect(expected{people: 4, refused: []int{4}})
		server := httptest.NewServer(s)
		t.Cleanup(server.Close)
		c := newFloorCall(server.URL)
		for _, people := range calls {
			for _, n := range people {
				c.add(fmt.Appendf(nil, "ada.berg%d@example.com", n), []byte("Ada"))
			}
			c.post(t.Context())
		}
		if _, err := s.check(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("calls %v: got %v, want %q", calls, err, want)
		}
	}
}

func TestFloorWritesRealJSON(t *testing.T) {
	t.Parallel()
	const name = "Zoë \"Z\" \\ 김\n"
	var c floorCall
	c.add([]byte("a1@example.com"), []byte(name))
	c.add([]byte("a2@example.com"), nil)
	var variables map[string]map[string]string
	if err := json.Unmarshal(append(bytes.Clone(c.variables), '}'), &variables); err != nil {
		t.Fatal(err)
	}
	if len(variables) != 2 || variables["a1@example.com"]["name"] != name {
		t.Errorf("got %q", variables)
	}
}

func TestRateRunsFromStartToStart(t *testing.T) {
	t.Parallel()
	start := time.Now()
	rate, smallest, largest := spacing([]call{{start, 1000}, {start.Add(4 * time.Second), 1000}, {start.Add(10 * time.Second), 7}})
	if rate != 200 || smallest != 4*time.Second || largest != 6*time.Second {
		t.Errorf("got %v a second with gaps of %v to %v, want 200 with 4s to 6s", rate, smallest, largest)
	}
}

func TestSinkPassesOnlyEachSingleMessageExactlyOnce(t *testing.T) {
	t.Parallel()
	for want, people := range map[string][]int{"<nil>": {2, 1}, "2 arrived 0 times": {1}, "1 arrived 2 times": {1, 1, 2}, "nobody asked": {1, 2, 3}} {
		s := &sink{}
		s.expect(expected{withSingles: true})
		for _, n := range people {
			form := fmt.Sprintf("%s\r\nname=\"to\"\r\n\r\nada%d@example.com", singleSubject, n)
			s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), "POST", "/", strings.NewReader(form)))
		}
		if _, err := s.singleDelays(make([]time.Time, 2)); !strings.Contains(fmt.Sprint(err), want) || len(s.calls) > 0 {
			t.Errorf("to %v: got %v and %d bulk calls, want %q and none", people, err, len(s.calls), want)
		}
	}
}
