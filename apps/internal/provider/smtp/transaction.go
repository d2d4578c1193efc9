package smtp

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/provider/email"
)

// stage is how far a session has come.
type stage int

const (
	atStart stage = iota
	atMail
	atRecipient
	atData
	afterDot
)

const finalDot = ".\r\n"

var (
	errNoUTF8          = errors.New("the server lacks SMTPUTF8, so it takes only ASCII before the @")
	errNoUTF8ForSender = fmt.Errorf("%w of from_address and reply_to", errNoUTF8)
)

// try takes a step of m's transaction. After a refusal it leaves the connection ready for another, or else broken.
func (c *connection) try(ctx context.Context, step func(outgoing) error, m outgoing) error {
	err := c.during(ctx, func() error { return step(m) })
	if err != nil && !c.broken {
		c.broken = c.during(ctx, c.reset) != nil
	}
	return err
}

// begin goes as far as the reply to MAIL. With PIPELINING (RFC 2920), RCPT and DATA go in the same write, which saves two round trips of four.
func (c *connection) begin(m outgoing) error {
	c.stage = atMail
	mail := "MAIL FROM:<" + string(m.from) + ">"
	if m.senderNeedsUTF8 || !email.IsASCII(string(m.to)) {
		if offered := c.offers("SMTPUTF8"); !offered && m.senderNeedsUTF8 {
			return errNoUTF8ForSender
		} else if !offered {
			return errNoUTF8
		}
		mail += " BODY=8BITMIME SMTPUTF8"
	}
	// RFC 1870 lets the server refuse the files before they are uploaded.
	if c.offers("SIZE") && len(m.files) > 0 {
		mail += fmt.Sprintf(" SIZE=%d", m.size())
	}
	c.send(mail)
	if c.pipelines() {
		c.send(m.rcpt(), "DATA")
	}
	_, _, err := c.reply(2)
	return err
}

func (c *connection) pipelines() bool { return c.offers("PIPELINING") }

func (m outgoing) rcpt() string { return "RCPT TO:<" + string(m.to) + ">" }

// finish sends the message only once the server has agreed to every command. The reply to the final dot alone can accept it.
func (c *connection) finish(m outgoing) error {
	if err := c.advance(atRecipient, 2, m.rcpt()); err != nil {
		return err
	}
	if err := c.advance(atData, 354, "DATA"); err != nil {
		return err
	}
	if err := c.sendMessage(m); err != nil {
		return err
	}
	_, _, err := c.in.ReadResponse(2)
	return err
}

// advance is command for one that begin may have sent already.
func (c *connection) advance(to stage, want int, line string) error {
	c.stage = to
	if !c.pipelines() {
		c.send(line)
	}
	_, _, err := c.reply(want)
	return err
}

// sendMessage reaches afterDot unless the dot has certainly not gone.
func (c *connection) sendMessage(m outgoing) error {
	for _, chunk := range m.chunks {
		for some := range slices.Chunk(chunk, writeSize) {
			_, err := c.out.Write(some)
			if m.upload != nil {
				err = c.out.Flush() // so that it is known to be in time before the dot goes
			}
			if m.upload.IsLate() {
				return email.ErrTooSlow
			} else if err != nil {
				return err
			}
		}
	}
	_, _ = c.out.WriteString(finalDot) // the buffer keeps its error for Flush, and the bytes that it could not write
	err := c.out.Flush()
	if c.out.Buffered() < len(finalDot) {
		c.stage = afterDot
	}
	return err
}

// reset first reads the replies to what followed the refused command in its group.
func (c *connection) reset() error {
	for c.unanswered > 0 {
		code, _, err := c.reply(0)
		if err != nil {
			return err
		}
		// RFC 2920 section 3.1 would have a lone dot follow this. Hanging up is safer, since the server might deliver that empty message.
		if code == 354 {
			return errors.New("the server waits for a message that it has refused")
		}
	}
	return c.command(2, "RSET")
}
