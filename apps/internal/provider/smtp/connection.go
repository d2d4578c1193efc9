package smtp

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/textproto"
	"slices"
	"strings"
	"time"
)

// A usual newsletter goes in one write, with its text part and its encoding.
const writeSize = 128 << 10

var (
	errNoStartTLS = errors.New("the server does not offer STARTTLS; use smtps://, or add ?starttls=off to send unencrypted")
	errNoAuth     = errors.New("the server offers neither AUTH PLAIN nor AUTH LOGIN; for XOAUTH2 take the password out of the URL, and if it needs no signing in, the user too")
)

// connection does without net/smtp, which cannot pipeline, does not tell whether the final dot has gone,
// and asks for SMTPUTF8 when it is not needed, which some relays then demand of the next server.
type connection struct {
	socket net.Conn
	in     *textproto.Reader
	out    *bufio.Writer
	// extensions has the parameters of each that the server offers, all in upper case.
	extensions map[string][]string
	// unanswered counts the commands whose replies have not been read.
	unanswered int
	stage      stage
	broken     bool
	idleSince  time.Time
}

// connect takes the password or the access token.
func (s server) connect(ctx context.Context, secret string) (*connection, error) {
	socket, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return nil, err
	}
	c := &connection{socket: socket}
	if err := c.during(ctx, func() error { return c.handshake(s, secret) }); err != nil {
		_ = socket.Close()
		if reply, ok := errors.AsType[*textproto.Error](err); ok && secret != "" {
			reply.Msg = strings.ReplaceAll(reply.Msg, secret, "…")
		}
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

func (c *connection) handshake(s server, secret string) error {
	if s.implicitTLS {
		c.speakOver(tls.Client(c.socket, s.tls))
	} else {
		c.speakOver(c.socket)
	}
	if _, _, err := c.in.ReadResponse(220); err != nil {
		return err
	}
	if err := c.hello(s); err != nil {
		return err
	}
	if s.startTLS {
		if err := c.startTLS(s); err != nil {
			return err
		}
	}
	switch {
	case s.user == "":
		return nil
	case s.usesTokens():
		return c.signInWithToken(s.user, secret)
	}
	return c.signIn(s.user, secret)
}

func (c *connection) speakOver(stream io.ReadWriter) {
	c.in, c.out = textproto.NewReader(bufio.NewReader(stream)), bufio.NewWriterSize(stream, writeSize)
}

// hello learns what the server offers. One that refuses EHLO offers nothing (RFC 5321 section 3.2).
func (c *connection) hello(s server) error {
	c.extensions = map[string][]string{}
	c.send("EHLO " + c.ownName(s))
	_, text, err := c.reply(250)
	if refusal, refused := errors.AsType[*textproto.Error](err); refused && refusal.Code >= 500 {
		return c.command(250, "HELO "+c.ownName(s))
	}
	_, offers, _ := strings.Cut(strings.ToUpper(text), "\n")
	for offer := range strings.Lines(offers) {
		if words := strings.Fields(offer); len(words) > 0 {
			c.extensions[words[0]] = words[1:]
		}
	}
	return err
}

// startTLS forgets all that was said in the clear (RFC 3207 section 4.2).
func (c *connection) startTLS(s server) error {
	if !c.offers("STARTTLS") {
		return errNoStartTLS
	}
	if err := c.command(220, "STARTTLS"); err != nil {
		return err
	}
	c.speakOver(tls.Client(c.socket, s.tls))
	return c.hello(s)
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

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func (c *connection) offers(extension string) bool {
	_, offered := c.extensions[extension]
	return offered
}

func (c *connection) offersAuth(mechanism string) bool {
	return slices.Contains(c.extensions["AUTH"], mechanism)
}

func (c *connection) signIn(user, password string) error {
	switch {
	case c.offersAuth("PLAIN"):
		return c.command(235, "AUTH PLAIN "+encode("\x00"+user+"\x00"+password))
	case !c.offersAuth("LOGIN"):
		return errNoAuth
	}
	for _, line := range []string{"AUTH LOGIN", encode(user)} {
		if err := c.command(334, line); err != nil {
			return err
		}
	}
	return c.command(235, encode(password))
}

func (c *connection) command(want int, line string) error {
	c.send(line)
	_, _, err := c.reply(want)
	return err
}

// send leaves the commands in the buffer, which keeps any error for the next reply.
func (c *connection) send(commands ...string) {
	for _, line := range commands {
		_, _ = c.out.WriteString(line + "\r\n")
	}
	c.unanswered += len(commands)
}

// reply reads the next one, and wants its code to start with the digits of want.
func (c *connection) reply(want int) (code int, text string, err error) {
	if err := c.out.Flush(); err != nil {
		return 0, "", err
	}
	c.unanswered--
	return c.in.ReadResponse(want)
}

// drop says goodbye if it can, and does not wait for the reply.
func (c *connection) drop() {
	c.sayGoodbye()
	_ = c.socket.Close()
}

func (c *connection) sayGoodbye() {
	if !c.broken {
		_ = c.socket.SetDeadline(time.Now().Add(time.Second))
		c.send("QUIT")
		_ = c.out.Flush()
	}
}

// closeAll gives the server a second to end the connections, so that it no longer counts them when another process connects.
func closeAll(connections []*connection) {
	for _, c := range connections {
		c.sayGoodbye()
	}
	for _, c := range connections {
		_, _ = io.Copy(io.Discard, c.socket)
		_ = c.socket.Close()
	}
}
