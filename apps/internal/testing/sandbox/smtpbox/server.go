// Package smtpbox is a local mail server for tests. It decodes each message as a mail reader would, and can be told to fail.
package smtpbox

import (
	"bufio"
	"crypto/tls"
	"io"
	"log"
	"net"
	"sync/atomic"

	"github.com/emersion/go-smtp"

	"github.com/drumbeat-mail/drumbeat/scripts/history"
)

// The one account, when Options has a Mechanism.
const (
	User     = "ada@example.org"
	Password = "p@ss/w rd"
)

// Options says what a server offers.
type Options struct {
	// Certificate turns on STARTTLS or, with ImplicitTLS, TLS from the start.
	Certificate *tls.Certificate
	ImplicitTLS bool
	// Mechanism is PLAIN, LOGIN or XOAUTH2, and makes signing in required. The last takes the tokens of Issuer.
	Mechanism string
	Issuer    *Issuer
	// MostConnections, unless 0, is how many may send at once. Any more are refused as Microsoft 365 does.
	MostConnections int32
	SMTPUTF8        bool
	// MostBytes, unless 0, is the SIZE that it announces and keeps to.
	MostBytes int64
	// NoPipelining has a server without a Certificate not offer PIPELINING.
	NoPipelining bool
}

// The steps of a session. Dot is the end of the message. Only a server without a Certificate sees Ehlo, Data and Noop.
const (
	Ehlo = "EHLO"
	Mail = "MAIL"
	Rcpt = "RCPT"
	Data = "DATA"
	Dot  = "."
	Noop = "NOOP"
)

// Pipelined is for Count: a command that such a server got with another behind it.
const Pipelined = "pipelined"

// Answer says how to treat a step. The zero Answer is the normal one. At Dot, all but a Code keep the message.
type Answer struct {
	// Code and Text refuse. Text may start with an enhanced code.
	// With 354 at Data, the server keeps whatever follows as a Message's Text, even if it has refused the recipient.
	Code int
	Text string
	// HangUp closes the connection, after writing Text as it is. Stall says nothing until the client leaves.
	HangUp, Stall bool
}

// end reports whether the answer has ended the connection.
func (a Answer) end(socket net.Conn) bool {
	switch {
	case a.Stall:
		_, _ = io.Copy(io.Discard, socket)
	case a.HangUp:
		_, _ = io.WriteString(socket, a.Text)
	default:
		return false
	}
	_ = socket.Close()
	return true
}

// Server listens on a loopback port of its own.
type Server struct {
	// Address is its host and port.
	Address string

	options Options
	server  *smtp.Server

	hook     atomic.Pointer[func(step, address string) Answer]
	messages history.List[Message]
	sockets  history.List[net.Conn]
	steps    history.List[string]
	// sending counts the connections that have begun a message and not ended.
	sending atomic.Int32
}

// Start returns a server that is listening.
func Start(options Options) (*Server, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	s := &Server{Address: listener.Addr().String(), options: options}
	s.server = smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) { return &session{Server: s, conn: c}, nil }))
	s.server.EnableSMTPUTF8, s.server.AllowInsecureAuth, s.server.ErrorLog = options.SMTPUTF8, true, log.New(io.Discard, "", 0)
	s.server.MaxMessageBytes = options.MostBytes
	var accepting net.Listener = recorder{listener, s}
	if options.Certificate != nil {
		s.server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{*options.Certificate}}
	}
	if options.ImplicitTLS {
		accepting = tls.NewListener(accepting, s.server.TLSConfig)
	}
	go func() { _ = s.server.Serve(accepting) }() // it ends with Close
	return s, nil
}

type recorder struct {
	net.Listener
	server *Server
}

func (r recorder) Accept() (net.Conn, error) {
	socket, err := r.Listener.Accept()
	if err != nil {
		return nil, err
	}
	r.server.sockets.Add(socket)
	if r.server.options.Certificate == nil {
		return &wire{Conn: socket, server: r.server, in: bufio.NewReader(socket)}, nil
	}
	return socket, nil
}

// Close stops the server.
func (s *Server) Close() {
	s.DropConnections()
	_ = s.server.Close()
}

// DropConnections closes them all without a word, as a restart does.
func (s *Server) DropConnections() {
	for _, socket := range s.sockets.All() {
		_ = socket.Close()
	}
}

// OnStep sets the hook that decides each step. The address is the sender's at Mail, and the recipient's at Rcpt and Dot.
func (s *Server) OnStep(hook func(step, address string) Answer) { s.hook.Store(&hook) }

func (s *Server) decide(step, address string) Answer {
	s.steps.Add(step)
	if hook := s.hook.Load(); hook != nil && *hook != nil {
		return (*hook)(step, address)
	}
	return Answer{}
}

// Messages lists what has been kept.
func (s *Server) Messages() []Message { return s.messages.All() }

// Count is how often a step has been tried.
func (s *Server) Count(step string) int {
	return len(s.steps.Where(func(tried string) bool { return tried == step }))
}

// Connections is how many have been made.
func (s *Server) Connections() int { return len(s.sockets.All()) }
