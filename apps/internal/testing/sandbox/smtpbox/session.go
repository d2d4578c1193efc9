package smtpbox

import (
	"io"
	"sync/atomic"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

type session struct {
	*Server
	conn     *smtp.Conn
	signedIn bool
	counted  atomic.Bool
	envelope Envelope
}

func (s *session) Reset() { s.envelope = Envelope{} }

func (s *session) Logout() error {
	if s.counted.Swap(false) {
		s.sending.Add(-1)
	}
	return nil
}

func (s *session) AuthMechanisms() []string {
	if s.options.Mechanism == "" {
		return nil
	}
	return []string{s.options.Mechanism}
}

func (s *session) Auth(mechanism string) (sasl.Server, error) {
	check := func(_, user, password string) error {
		s.signedIn = user == User && password == Password
		if !s.signedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}
	switch {
	case mechanism != s.options.Mechanism:
		return nil, smtp.ErrAuthUnknownMechanism
	case mechanism == "XOAUTH2":
		return &xoauth2{session: s}, nil
	case mechanism == sasl.Login:
		return &login{check: check}, nil
	}
	return sasl.NewPlainServer(check), nil
}

// login is the server's side of AUTH LOGIN, which go-sasl lacks.
type login struct {
	check sasl.PlainAuthenticator
	user  []byte
}

func (l *login) Next(response []byte) (challenge []byte, done bool, err error) {
	switch {
	case response == nil:
		return []byte("Username:"), false, nil
	case l.user == nil:
		l.user = response
		return []byte("Password:"), false, nil
	}
	return nil, true, l.check("", string(l.user), string(response))
}

func (s *session) Mail(from string, options *smtp.MailOptions) error {
	if s.options.Mechanism != "" && !s.signedIn {
		return refusal(530, "5.7.0 Authentication required")
	}
	if !s.counted.Swap(true) && s.sending.Add(1) > s.options.MostConnections && s.options.MostConnections > 0 {
		_ = s.Logout()
		return refusal(432, "4.3.2 Concurrent connections limit exceeded")
	}
	_, encrypted := s.conn.TLSConnectionState()
	s.envelope = Envelope{From: from, Hello: s.conn.Hostname(), SMTPUTF8: options.UTF8, Encrypted: encrypted}
	return s.give(s.decide(Mail, from))
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if s.envelope.To != "" {
		return refusal(452, "4.5.3 Too many recipients")
	}
	err := s.give(s.decide(Rcpt, to))
	if err == nil {
		s.envelope.To = to
	}
	return err
}

func (s *session) Data(r io.Reader) error {
	raw, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	m, err := decode(s.envelope, raw)
	if err != nil {
		return refusal(554, "5.6.0 "+err.Error())
	}
	answer := s.decide(Dot, m.To)
	if answer.Code == 0 {
		s.messages.Add(m)
	}
	return s.give(answer)
}

func (s *session) give(answer Answer) error {
	if answer.Code != 0 {
		return refusal(answer.Code, answer.Text)
	} else if answer.end(s.conn.Conn()) {
		return io.ErrClosedPipe
	}
	return nil
}

func refusal(code int, text string) error {
	return &smtp.SMTPError{Code: code, EnhancedCode: smtp.NoEnhancedCode, Message: text}
}
