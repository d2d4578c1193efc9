package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	// The floor is this program again, so that its CPU and memory are counted apart from the sink's.
	floorCommand = "floor"
	callSize     = 1000
	boundary     = "5c1e0b7d2f8a4e63b9d07a41c6f3e285"
)

// runFloor does the least that mailing everyone can take: it reads the contacts
// in order and posts 1000 a call, with no ledger, queue, filter or address check.
func runFloor(t *servers.Script) {
	ctx := t.Context()
	conn := servers.Must(pgconn.Connect(ctx, os.Getenv("DRUMBEAT_DATABASE_URL")))
	defer func() { _ = conn.Close(ctx) }()
	c := newFloorCall(os.Getenv("DRUMBEAT_MAILGUN_URL"))

	began := time.Now()
	rows := conn.ExecParams(ctx, `SELECT email, name FROM drumbeat_contacts ORDER BY user_id`, nil, nil, nil, nil)
	for rows.NextRow() {
		row := rows.Values()
		c.add(row[0], row[1])
		if c.size == callSize {
			c.post(ctx)
		}
	}
	servers.Must(rows.Close())
	c.post(ctx)
	took := time.Since(began)
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	fmt.Println(int64(took), memory.Mallocs, memory.TotalAlloc)
}

// floorCall is one request, in buffers that are used again for the next.
type floorCall struct {
	url, html           string
	to, variables, form []byte
	size                int
}

func newFloorCall(sinkURL string) *floorCall {
	return &floorCall{url: sinkURL + "/v3/" + sendingDomain + "/messages", html: body("%recipient.name%")}
}

func (c *floorCall) add(email, name []byte) {
	c.size++
	if c.size == 1 {
		c.to, c.variables = c.to[:0], append(c.variables[:0], '{')
	} else {
		c.to, c.variables = append(c.to, ','), append(c.variables, ',')
	}
	c.to = append(c.to, email...)
	c.variables = append(appendJSON(c.variables, email), `:{"name":`...)
	c.variables = append(appendJSON(c.variables, name), '}')
}

func appendJSON(out, text []byte) []byte {
	out = append(out, '"')
	for _, b := range text {
		if b < ' ' || b == '"' || b == '\\' {
			out = fmt.Appendf(out, `\u%04x`, b)
		} else {
			out = append(out, b)
		}
	}
	return append(out, '"')
}

func (c *floorCall) post(ctx context.Context) {
	if c.size == 0 {
		return
	}
	const part = "--" + boundary + "\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n"
	c.form = fmt.Appendf(c.form[:0], part+part+part+part+part+"--"+boundary+"--\r\n",
		"from", sender, "subject", subject, "html", c.html, "to", c.to, "recipient-variables", append(c.variables, '}'))
	c.size = 0

	request := servers.Must(http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(c.form)))
	request.Header.Set("Content-Type", "multipart/form-data; boundary="+boundary)
	response := servers.Must(http.DefaultClient.Do(request)) //nolint:bodyclose // the linter cannot see through Must
	defer func() { _ = response.Body.Close() }()
	servers.Must(io.Copy(io.Discard, response.Body))
}
