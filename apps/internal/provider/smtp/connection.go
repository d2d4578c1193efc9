package smtp

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	netsmtp "net/smtp"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// stage is how far a session had come when it failed.
type stage int

const (
	atStart stage = iota
	atMail
	atRecipient
	atData
	afterDot
)

// failure is an error with its stage. Any other error came atStart.
type failure struct {
	stage stage
	error
}

func (f failure) Unwrap() error { return f.error }

var (
	errNoStartTLS = errors.New("the server does not offer STARTTLS; use smtps://, or add ?starttls=off to send unencrypted")
	errNoAuth     = errors.New("the server offers neither AUTH PLAIN nor AUTH LOGIN; if it needs no password, take that out of the URL")
	errNoUTF8     = errors.New("the server lacks SMTPUTF8, so it takes only ASCII before the @")
)

// connection leaves the handshake to net/smtp, but not the transaction: that asks for SMTPUTF8 when
// it is not needed, which some relays then demand of the next server, and does not tell whether the final dot has gone.
type connection struct {
	socket    net.Conn
	client    *netsmtp.Client
	broken    bool
	idleSince time.Time
}

func (s server) connect(ctx context.Context) (*connection, error) {
	socket, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return nil, err
	}
	c := &connection{socket: socket}
	if err := c.during(ctx, func() error { return c.handshake(s) }); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return c, nil
}

// during runs do, and closes the socket if ctx ends first. The connection is then broken, as it is after any failure but a refusal.
func (c *connection) during(ctx context.Context, do func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	err := do()
	reply, isReply := errors.AsType[*textproto.Error](err)
	intact := err == nil || errors.Is(err, errNoUTF8) || isReply && reply.Code >= 400 && reply.Code != 421
	inTime := stop()
	c.broken = c.broken || !inTime || !intact
	return err
}

func (c *connection) handshake(s server) (err error) {
	socket := c.socket
	if s.implicitTLS {
		socket = tls.Client(socket, s.tls)
	}
	if c.client, err = netsmtp.NewClient(socket, s.tls.ServerName); err != nil {
		return err
	}
	if err = c.client.Hello(c.ownName(s)); err != nil {
		return err
	}
	if s.startTLS {
		if offered, _ := c.client.Extension("STARTTLS"); !offered {
			return errNoStartTLS
		}
		if err := c.client.StartTLS(s.tls); err != nil {
			return err
		}
	}
	if s.password == "" {
		return nil
	}
	return c.signIn(s.user, s.password)
}

// ownName is an address literal unless the URL names one, as RFC 5321 section 4.1.4 has it for a client without a name.
func (c *connection) ownName(s server) string {
	ip := c.socket.LocalAddr().(*net.TCPAddr).IP
	switch {
	case s.hello != "":
		return s.hello
	case ip.To4() == nil:
		return "[IPv6:" + ip.String() + "]"
	}
	return "[" + ip.String() + "]"
}

func (c *connection) signIn(user, password string) error {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	_, offer := c.client.Extension("AUTH")
	switch mechanisms := strings.Fields(strings.ToUpper(offer)); {
	case slices.Contains(mechanisms, "PLAIN"):
		return c.command(atStart, 235, "AUTH PLAIN "+encode("\x00"+user+"\x00"+password))
	case !slices.Contains(mechanisms, "LOGIN"):
		return errNoAuth
	}
	for _, line := range []string{"AUTH LOGIN", encode(user)} {
		if err := c.command(atStart, 334, line); err != nil {
			return err
		}
	}
	return c.command(atStart, 235, encode(password))
}

// command wants a reply whose code starts with the digits of want.
func (c *connection) command(at stage, want int, line string) error {
	return c.readReply(at, want, c.client.Text.PrintfLine("%s", line))
}

// readReply follows a write, whose error it takes.
func (c *connection) readReply(at stage, want int, err error) error {
	if err == nil {
		_, _, err = c.client.Text.ReadResponse(want)
	}
	if err != nil {
		return failure{at, err}
	}
	return nil
}

func (c *connection) begin(m outgoing) error {
	line := fmt.Sprintf("MAIL FROM:<%s>", m.from)
	if m.senderNeedsUTF8 || !email.IsASCII(string(m.to)) {
		if offered, _ := c.client.Extension("SMTPUTF8"); !offered && m.senderNeedsUTF8 {
			return failure{atMail, fmt.Errorf("%w of from_address and reply_to", errNoUTF8)}
		} else if !offered {
			return failure{atRecipient, errNoUTF8}
		}
		line += " BODY=8BITMIME SMTPUTF8"
	}
	return c.command(atMail, 2, line)
}

func (c *connection) finish(m outgoing) error {
	if err := c.command(atRecipient, 2, fmt.Sprintf("RCPT TO:<%s>", m.to)); err != nil {
		return err
	}
	if err := c.command(atData, 354, "DATA"); err != nil {
		return err
	}
	text := c.client.Text
	body := text.DotWriter()
	_, _ = body.Write(m.text) // the buffer keeps its error for Flush
	if err := text.W.Flush(); err != nil {
		return failure{atData, err}
	}
	return c.readReply(afterDot, 2, body.Close())
}

// drop says goodbye if it can, and does not wait for the reply.
func (c *connection) drop() {
	if !c.broken {
		_ = c.socket.SetDeadline(time.Now().Add(time.Second))
		_ = c.client.Text.PrintfLine("QUIT")
	}
	_ = c.socket.Close()
}
