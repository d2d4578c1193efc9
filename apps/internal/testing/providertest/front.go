package providertest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
)

// Front stands before an HTTP server's handler, as a load balancer would. It counts sends, and makes the faults that all HTTP has.
type Front struct {
	Handler http.Handler
	// IsSend tells a send from another request, such as one for a token. Nil means that all are sends.
	IsSend func(*http.Request) bool

	fault atomic.Value
	sends atomic.Int64
}

var statuses = map[Fault]int{
	Status500: http.StatusInternalServerError, Status502: http.StatusBadGateway,
	Status503: http.StatusServiceUnavailable, Status504: http.StatusGatewayTimeout,
	Redirect: http.StatusTemporaryRedirect,
}

// arm reports whether the fault is one that a Front makes.
func (f *Front) arm(fault Fault) bool {
	f.fault.Store(fault)
	return statuses[fault] != 0 || takesEffect(fault)
}

func takesEffect(fault Fault) bool { return fault == HangUp || fault == TimeOut || fault == Foreign200 }

func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if f.IsSend != nil && !f.IsSend(r) {
		f.Handler.ServeHTTP(w, r)
		return
	}
	f.sends.Add(1)
	fault, _ := f.fault.Load().(Fault)
	if status := statuses[fault]; status != 0 {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Location", r.URL.RequestURI())
		http.Error(w, http.StatusText(status), status)
		return
	}
	if !takesEffect(fault) {
		f.Handler.ServeHTTP(w, r)
		return
	}
	f.Handler.ServeHTTP(httptest.NewRecorder(), r)
	_, _ = io.Copy(io.Discard, r.Body) // net/http notices a client's leaving only after the body
	switch fault {
	case Foreign200:
		_, _ = io.WriteString(w, "<html><title>Sign in to this network</title></html>")
	case TimeOut:
		<-r.Context().Done()
		fallthrough
	default:
		panic(http.ErrAbortHandler)
	}
}
