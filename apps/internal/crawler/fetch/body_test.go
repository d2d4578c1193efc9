package fetch

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func packed[T string | []byte](data T) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(data))
	_ = w.Close()
	return out.Bytes()
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func wantBody(t *testing.T, got Response, want string) {
	t.Helper()
	if got.Failure != nil || got.Body == nil {
		t.Fatalf("no body: %v", got.Failure)
	}
	if got.Body.Size != int64(len(want)) {
		t.Errorf("the size is %d, want %d", got.Body.Size, len(want))
	}
	for range 2 {
		if read, err := io.ReadAll(got.Body.Reader()); err != nil || string(read) != want {
			t.Errorf("read %.20q, %v; want %.20q", read, err, want)
		}
	}
}

func TestBodiesAreDecodedWithinLimits(t *testing.T) {
	t.Parallel()
	const gzipped, chunked = "Content-Encoding: gzip\r\n", "Transfer-Encoding: chunked\r\n"
	text, mebibyte, large := strings.Repeat("0123456789", 100), strings.Repeat("x", 1<<20), noise(1<<20+1)
	small, bomb := string(packed(text)), strings.Repeat(string(packed(mebibyte)), 50)
	nothing := strings.Repeat(string(packed("")), 5000)
	for name, c := range map[string]struct {
		header, wire string
		limit        int64
		truncate     bool
		kind         Kind
		want         string // the body, or with a kind the reason
	}{
		"empty":               {limit: 1},
		"at the limit":        {header: "Content-Length: 1000\r\n", wire: text, limit: 1000, want: text},
		"gzip":                {header: gzipped, wire: small, limit: 1000, want: text},
		"a gzip file":         {wire: small, limit: 1000, want: text},
		"a gzipped gzip file": {header: gzipped, wire: string(packed(small)), limit: 1000, want: text},
		"two members":         {header: gzipped, wire: small + small, limit: 2000, want: text + text},
		"members and a tail":  {header: gzipped, wire: small + small + "\n", limit: 2000, want: text + text},
		"a long tail":         {header: gzipped, wire: small + "<!-- served in 0.1 s -->", limit: 1000, want: text},
		"gzip in name only":   {header: gzipped, wire: text, limit: 1000, want: text},
		"a nonsense encoding": {header: "Content-Encoding: utf-8\r\n", wire: text, limit: 1000, want: text},
		"small but dense":     {wire: string(packed(mebibyte)), limit: 1 << 30, want: mebibyte},
		"large and honest":    {wire: string(packed(large)), limit: 1 << 30, want: large},
		"truncated":           {header: "Content-Length: 1000\r\n", wire: text, limit: 15, truncate: true, want: text[:15]},
		"a truncated bomb":    {wire: bomb, limit: 5, truncate: true, want: "xxxxx"},

		"over the limit":       {wire: text, limit: 999, kind: Trap, want: "larger than 999 bytes"},
		"over it once decoded": {wire: small, limit: 999, kind: Trap, want: "larger than 999 bytes"},
		"over it in the file":  {wire: large, limit: 1 << 20, kind: Trap, want: "larger than 1 MiB"},
		"said to be huge":      {header: "Content-Length: 9999999999\r\n", limit: 2048, kind: Trap, want: "larger than 2 KiB"},
		"a bomb":               {header: gzipped, wire: bomb, limit: 1 << 30, kind: Trap, want: "expands more than 200-fold"},
		"a bomb in a bomb":     {header: gzipped, wire: string(packed(bomb)), limit: 1 << 30, kind: Trap, want: "expands"},
		"endless nothing":      {wire: nothing, limit: 1000, kind: Trap, want: "larger than"},
		"packed nothing":       {wire: string(packed(nothing)), limit: 1000, truncate: true, kind: Trap, want: "larger than"},
		"cut short":            {header: "Content-Length: 10\r\n", wire: "ab", limit: 1000, truncate: true, kind: Temporary, want: "cut short"},
		"no last chunk":        {header: chunked, wire: fmt.Sprintf("%x\r\n%s\r\n", len(small), small), limit: 1000, kind: Temporary, want: "cut short"},
		"gzip cut short":       {wire: small[:len(small)-9], limit: 1000, kind: Temporary, want: "cut short"},
		"a wrong checksum":     {wire: small[:len(small)-8] + "12345678", limit: 1000, kind: Temporary, want: "damaged"},
		"brotli":               {header: "Content-Encoding: br\r\n", wire: text, limit: 1000, kind: Unreachable, want: "not asked for"},
	} {
		t.Run(name, func(t *testing.T) {
			request := upTo(c.limit)
			request.Truncate = c.truncate
			got := newTestClient(t, Options{}).get(serveRaw(t, "HTTP/1.1 200 OK\r\n"+c.header+"\r\n"+c.wire), request)
			if c.kind == "" {
				wantBody(t, got, c.want)
			} else {
				wantFailure(t, got, 200, c.kind, c.want)
			}
		})
	}
}

func TestALargeBodyLiesInAFileWithoutAName(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	c := newTestClient(t, Options{})
	get := func(body string) Response { return c.get(serveRaw(t, "HTTP/1.1 200 OK\r\n\r\n"+body), upTo(1<<20)) }
	large := noise(mostInMemory + 1)

	got := get(large)
	wantBody(t, got, large)
	if names, err := os.ReadDir(folder); err != nil || len(names) > 0 {
		t.Errorf("the temporary folder holds %v, %v", names, err)
	}
	got.Body.Close()
	if _, err := io.ReadAll(got.Body.Reader()); err == nil {
		t.Error("the file is still open after Close")
	}

	t.Setenv("TMPDIR", filepath.Join(folder, "missing"))
	wantBody(t, get(large[1:]), large[1:])
	wantFailure(t, get(large), 200, Temporary, "temporary file")
}

// serveStalled sends the start of a body, and never the rest.
func serveStalled(t *testing.T, start string) string {
	t.Helper()
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "Video/MP4; codecs=x")
		_, _ = io.WriteString(w, start)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
}

func TestAnUnwantedBodyIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	var asked string
	for _, request := range []Request{{}, {Limit: func(contentType string) int64 { asked = contentType; return 0 }}} {
		if got := newTestClient(t, Options{}).get(serveStalled(t, "x"), request); got.Status != 200 || got.Body != nil || got.Failure != nil {
			t.Errorf("got %+v", got)
		}
	}
	if asked != "Video/MP4; codecs=x" {
		t.Errorf("Limit was asked about %q", asked)
	}
}

func TestASlowBodyIsATrap(t *testing.T) {
	t.Parallel()
	wantFailure(t, newTestClient(t, Options{}).get(serveStalled(t, "a drop"), upTo(1<<20)), 200, Trap, "under 1 KB a second")

	// On a busy machine, a tiny time-out may end before the header comes.
	var got Response
	for timeout := 5 * time.Millisecond; got.Status == 0 && timeout < time.Minute; timeout *= 2 {
		got = newTestClient(t, Options{Timeout: timeout}).get(serveStalled(t, "x"), upTo(100))
	}
	wantFailure(t, got, 200, Trap, "not done after")

	// A caller who gives up does not make the page a trap.
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	request := Request{URL: mustResolve(t, serveStalled(t, "x")), Limit: func(string) int64 { stop(); return 100 }}
	wantFailure(t, newTestClient(t, Options{}).Get(ctx, request), 200, Temporary, "was stopped")
}

func TestABodyEarnsTimeWithEachByte(t *testing.T) {
	t.Parallel()
	for received, want := range map[int]time.Duration{0: slowGrace, 4999: slowGrace, 5001: 5001 * time.Millisecond, 20_000: 20 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			r := &minSpeedReader{from: strings.NewReader(noise(received)), began: time.Now(), deadline: time.NewTimer(slowGrace)}
			time.Sleep(time.Second)
			_, _ = io.ReadAll(r)
			if got := (<-r.deadline.C).Sub(r.began); got != want {
				t.Errorf("%d bytes earn %s, want %s", received, got, want)
			}
		})
	}
}
