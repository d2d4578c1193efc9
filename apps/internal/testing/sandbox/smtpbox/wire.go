package smtpbox

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"strings"
)

// wire lies between a client without TLS and go-smtp, and does what a backend of that library cannot.
// It passes on one command at a time, so all before it have been answered when it sees the next.
type wire struct {
	net.Conn
	server *Server
	in     *bufio.Reader
	// command is what the library has yet to read of one.
	command   []byte
	inMessage bool
}

func (w *wire) Write(reply []byte) (int, error) {
	w.inMessage = bytes.HasPrefix(reply, []byte("354 "))
	if w.server.options.NoPipelining && string(reply) == "250-PIPELINING\r\n" {
		return len(reply), nil
	}
	return w.Conn.Write(reply)
}

func (w *wire) Read(p []byte) (n int, err error) {
	if w.inMessage {
		return w.in.Read(p)
	}
	for len(w.command) == 0 {
		if w.command, err = w.in.ReadBytes('\n'); err != nil {
			return 0, err
		}
		if w.in.Buffered() > 0 {
			w.server.steps.Add(Pipelined)
		}
		step, _, _ := strings.Cut(strings.TrimSpace(string(w.command)), " ")
		if (step == Ehlo || step == Data || step == Noop) && w.answers(w.server.decide(step, "")) {
			w.command = nil
		}
	}
	n = copy(p, w.command)
	w.command = w.command[n:]
	return n, nil
}

// answers reports whether it has dealt with the command in the library's place. A client that has left needs no answer.
func (w *wire) answers(answer Answer) bool {
	if answer.Code == 0 {
		return answer.end(w.Conn)
	}
	_, _ = fmt.Fprintf(w.Conn, "%d %s\r\n", answer.Code, answer.Text)
	if answer.Code != 354 {
		return true
	}
	if text, err := textproto.NewReader(w.in).ReadDotBytes(); err == nil {
		w.server.messages.Add(Message{Text: string(text)})
		_, _ = io.WriteString(w.Conn, "250 OK\r\n")
	}
	return true
}
