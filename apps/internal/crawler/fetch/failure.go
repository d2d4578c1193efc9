package fetch

import (
	"cmp"
	"compress/flate"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"io/fs"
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
	Temporary   Kind = "temporary"   // worth another try
	Trap        Kind = "trap"        // the answer is huge, too slow or a compression bomb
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
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	op, isOp := errors.AsType[*net.OpError](err)
	netErr, isNet := errors.AsType[net.Error](err)
	switch {
	case isInvalid && invalid.Reason == x509.Expired:
		return &Failure{Unreachable, "the certificate has expired or is not valid yet"}
	case errors.As(err, new(x509.HostnameError)):
		return &Failure{Unreachable, "the certificate is for another host"}
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return &Failure{Unreachable, "the certificate is not trusted"}
	case errors.As(err, new(tls.RecordHeaderError)):
		return &Failure{Unreachable, "the server does not speak https"}
	// A remote error is the server's TLS alert. Only an internal error is worth another try.
	case isOp && op.Op == "remote error" && !strings.Contains(op.Error(), "internal error"):
		return &Failure{Unreachable, "the server refused a secure connection"}
	case errors.Is(err, context.Canceled):
		return &Failure{Temporary, "the request was stopped"}
	case isNet && netErr.Timeout():
		return &Failure{Temporary, "no answer in time"}
	case errors.Is(err, syscall.ECONNREFUSED):
		return &Failure{Temporary, "the connection was refused"}
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return &Failure{Temporary, "the connection was closed without an answer"}
	case errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EHOSTUNREACH):
		return &Failure{Temporary, "no route to the host"}
	// net/http has no types for the next two.
	case strings.Contains(err.Error(), "malformed"):
		return &Failure{Temporary, "the answer is not valid http"}
	case strings.Contains(err.Error(), "response headers exceeded"):
		return &Failure{Trap, "the headers are larger than " + inUnits(mostHeaderBytes)}
	}
	return &Failure{Temporary, "the connection failed"}
}

// bodyFailure explains an error from download.
func bodyFailure(ctx context.Context, err error) *Failure {
	if failure, ok := errors.AsType[*Failure](cmp.Or(context.Cause(ctx), err)); ok {
		return failure
	}
	switch {
	case ctx.Err() != nil:
		return requestFailure(context.Canceled)
	case errors.As(err, new(*fs.PathError)):
		return &Failure{Temporary, "the body could not be written to a temporary file"}
	case errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader), errors.As(err, new(flate.CorruptInputError)):
		return &Failure{Temporary, "the compressed body is damaged"}
	}
	return &Failure{Temporary, "the body was cut short"}
}
