package mailgun

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// No answer of Mailgun's is near this long.
const longestAnswer = 4 << 20

// exchange is what one send needs beyond mailgun-go.
//
// It adds the field recipient-variables, which the library takes only as maps
// for encoding/json. For 1000 people with one variable, that way costs at best
// 3.7 ms and 7,200 allocations a call, against 0.55 ms and 220 for this one
// (the benchmarks of this package, on a 2 GHz Xeon).
//
// It also notes what the library does not report: whether the request can have
// left this machine, and the answer's headers.
type exchange struct {
	connected func() bool
	header    http.Header

	// A transport may still be reading a request after it has returned the answer.
	mu        sync.Mutex
	variables *[]byte
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// newExchange borrows a buffer, until end, for write to append the variables to.
func newExchange(write func([]byte) []byte) *exchange {
	buffer := buffers.Get().(*[]byte)
	*buffer = write((*buffer)[:0])
	return &exchange{variables: buffer}
}

func (e *exchange) end() {
	e.mu.Lock()
	defer e.mu.Unlock()
	buffers.Put(e.variables)
	e.variables = nil
}

// ReadAt reads the variables.
func (e *exchange) ReadAt(p []byte, offset int64) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.variables == nil {
		return 0, errors.New("the call has ended")
	}
	return copy(p, (*e.variables)[offset:]), nil
}

type exchangeKey struct{}

func (e *exchange) attach(ctx context.Context) context.Context {
	ctx, e.connected = provider.WatchConnection(context.WithValue(ctx, exchangeKey{}, e))
	return ctx
}

// withVariables returns the library's request with one more part at its start.
func (e *exchange) withVariables(request *http.Request) (*http.Request, error) {
	_ = request.Body.Close() // it is in memory, and GetBody gives it again
	_, parameters, err := mime.ParseMediaType(request.Header.Get("Content-Type"))
	if err != nil || parameters["boundary"] == "" || request.GetBody == nil {
		return nil, errors.New("mailgun-go did not make a multipart form")
	}
	head := "--" + parameters["boundary"] + "\r\nContent-Disposition: form-data; name=\"recipient-variables\"\r\n\r\n"
	const tail = "\r\n"
	length := int64(len(*e.variables))

	whole := request.Clone(request.Context())
	whole.ContentLength += int64(len(head)+len(tail)) + length
	// net/http uses this again only when it wrote nothing to a connection that had gone stale.
	whole.GetBody = func() (io.ReadCloser, error) {
		rest, err := request.GetBody()
		return io.NopCloser(io.MultiReader(strings.NewReader(head), io.NewSectionReader(e, 0, length), strings.NewReader(tail), rest)), err
	}
	whole.Body, err = whole.GetBody()
	return whole, err
}

// exchanger is the transport under mailgun-go.
type exchanger struct{ next http.RoundTripper }

func (x exchanger) RoundTrip(request *http.Request) (response *http.Response, err error) {
	e, isSend := request.Context().Value(exchangeKey{}).(*exchange)
	if isSend {
		if request, err = e.withVariables(request); err != nil {
			return nil, err
		}
	}
	if response, err = x.next.RoundTrip(request); err != nil {
		return nil, err
	}
	if isSend {
		e.header = response.Header
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.LimitReader(response.Body, longestAnswer), response.Body}
	return response, nil
}
