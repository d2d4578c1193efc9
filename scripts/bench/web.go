package main

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/history"
	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	webHosts   = 200
	robotsPath = "/robots.txt"
)

// web is webHosts sites on loopback, which record every request.
type web struct {
	hosts   []*webHost
	latency time.Duration
	content
}

type webHost struct {
	// name is an address with its port.
	name string
	hits history.List[hit]
}

// hit is one request. It ends just before its last byte is sent, which no client can have had sooner.
type hit struct {
	path         string
	began, ended time.Time
}

// startWeb gives each host an address of its own or, where there is only 127.0.0.1, a port.
func startWeb(t *servers.Script, latency time.Duration, c content) *web {
	w := &web{latency: latency, content: c, hosts: make([]*webHost, webHosts)}
	for i := range w.hosts {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 1, byte(i+1))})
		if err != nil {
			listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		}
		t.Check(err)
		w.hosts[i] = &webHost{name: listener.Addr().String()}
		server := &http.Server{Handler: w.handler(i)}
		t.Cleanup(func() { _ = server.Close() })
		go func() { _ = server.Serve(listener) }() // it ends when it is closed
	}
	return w
}

func (w *web) atEachHost(path string) (urls []string) {
	for host := range w.hosts {
		urls = append(urls, w.url(host, path))
	}
	return urls
}

// handler streams its answers, because this process's memory counts towards the peak of those that it starts.
func (w *web) handler(host int) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		began := time.Now()
		contentType, write := w.find(host, r.RequestURI)
		time.Sleep(w.latency)
		if write == nil {
			http.NotFound(out, r)
		} else {
			out.Header().Set("Content-Type", contentType)
			body := bufio.NewWriterSize(out, pageBytes)
			write(body)
			_ = body.Flush() // a crawler that is killed hangs up
			_, _ = io.WriteString(out, "\n")
		}
		w.hosts[host].hits.Add(hit{r.RequestURI, began, time.Now()})
	}
}

// traffic is each host's requests, in the order in which they began.
type traffic [][]hit

func (w *web) traffic() (t traffic) {
	for _, h := range w.hosts {
		t = append(t, slices.SortedFunc(slices.Values(h.hits.All()), func(a, b hit) int { return a.began.Compare(b.began) }))
	}
	return t
}
