package fetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
)

// Kind says what to do about a Failure.
type Kind string

// The kinds of failure.
const (
	Refused     Kind = "refused"     // by the address rule
	Unreachable Kind = "unreachable" // for good
	Passing     Kind = "passing"     // worth another try
	Trap        Kind = "trap"        // the answer is huge, drips or is a compression bomb
)

// Failure is why a request gave no answer, or no body.
type Failure struct {
	Kind Kind
	// Reason is a short phrase for users. It quotes neither the URL nor the server.
	Reason string
}

func (f *Failure) Error() string { return f.Reason }

// requestFailure explains an error that came before the answer's header was whole.
func requestFailure(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	if failure := tlsFailure(err); failure != nil {
		return failure
	}
	netErr, isNet := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return &Failure{Passing, "the request was stopped"}
	case isNet && netErr.Timeout():
		return &Failure{Passing, "no answer in time"}
	case errors.Is(err, syscall.ECONNREFUSED):
		return &Failure{Passing, "the connection was refused"}
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return &Failure{Passing, "the connection was closed without an answer"}
	case errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EHOSTUNREACH):
		return &Failure{Passing, "no route to the host"}
	// net/http has no types for the next two.
	case strings.Contains(err.Error(), "malformed"):
		return &Failure{Passing, "the answer is not valid http"}
	case strings.Contains(err.Error(), "response headers exceeded"):
		return &Failure{Trap, "the headers are larger than " + inUnits(mostHeaderBytes)}
	}
	return &Failure{Passing, "the connection failed"}
}

func tlsFailure(err error) *Failure {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return &Failure{Unreachable, "the certificate has expired or is not valid yet"}
	}
	if errors.As(err, new(x509.HostnameError)) {
		return &Failure{Unreachable, "the certificate is for another host"}
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return &Failure{Unreachable, "the certificate is not trusted"}
	}
	if errors.As(err, new(tls.RecordHeaderError)) {
		return &Failure{Unreachable, "the server does not speak https"}
	}
	// crypto/tls reports the server's alert so. Only an internal error may pass.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && !strings.Contains(alert.Error(), "internal error") {
		return &Failure{Unreachable, "the server refused a secure connection"}
	}
	return nil
}

// copy keeps a caller who changes a Failure from changing it for everyone.
func (f *Failure) copy() *Failure { return &Failure{f.Kind, f.Reason} }
