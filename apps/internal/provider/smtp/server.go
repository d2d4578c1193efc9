package smtp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

const (
	// Microsoft 365 allows no more.
	defaultConnections = 3
	mostConnections    = 100
)

// server is what an SMTP URL says.
type server struct {
	address, user, password, hello string
	connections                    int
	tls                            *tls.Config
	// With neither, nothing is encrypted.
	implicitTLS, startTLS bool
	// closeIdle ends the connections whenever no call is under way.
	closeIdle bool
}

func (s server) usesTokens() bool { return s.user != "" && s.password == "" }

var (
	defaultPorts = map[string]string{"smtp": "587", "smtps": "465"}
	helloName    = lazyregexp.New(`^[\w.:\[\]-]{1,255}$`)
	// No error quotes the URL, or a part of it that a stray character could have made out of the password.
	errForm = errors.New("not an SMTP URL; write smtp://user:password@host:587 or smtps://user:password@host:465, " +
		"with any / ? # or % in the user or password percent-encoded")
)

func parseURL(text string) (s server, err error) {
	u, err := url.Parse(text)
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.Fragment != "" {
		return s, errForm
	}
	options, err := url.ParseQuery(u.RawQuery)
	port := cmp.Or(u.Port(), defaultPorts[u.Scheme])
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return s, errForm
	}
	s = server{
		address: net.JoinHostPort(u.Hostname(), port), user: u.User.Username(), connections: defaultConnections,
		tls: &tls.Config{ServerName: u.Hostname(), MinVersion: tls.VersionTLS12}, implicitTLS: u.Scheme == "smtps",
	}
	s.password, _ = u.User.Password()
	if s.user == "" && s.password != "" {
		return s, errors.New("it has a password and no user; give both")
	}
	s.startTLS = !s.implicitTLS && (s.user != "" || !isLoopback(u.Hostname()))
	for name := range options {
		if err := s.set(name, options.Get(name)); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s *server) set(name, value string) (err error) {
	switch name {
	case "starttls":
		s.startTLS = value == "required"
		if s.implicitTLS || !s.startTLS && value != "off" {
			return errors.New("starttls is required or off, and is only for smtp://")
		}
	case "ca":
		certificates, err := os.ReadFile(value)
		s.tls.RootCAs = x509.NewCertPool()
		ok := s.tls.RootCAs.AppendCertsFromPEM(certificates)
		if err != nil || !ok {
			return fmt.Errorf("ca must name a file of PEM certificates: %w", cmp.Or(err, errors.New("it holds none")))
		}
	case "connections":
		s.connections, err = strconv.Atoi(value)
		if err != nil || s.connections < 1 || s.connections > mostConnections {
			return fmt.Errorf("connections must be a number from 1 to %d", mostConnections)
		}
	case "idle":
		s.closeIdle = value == "close"
		if !s.closeIdle && value != "keep" {
			return errors.New("idle is keep or close")
		}
	case "hello":
		s.hello = value
		if !helloName.MatchString(value) {
			return errors.New("hello must be a host name")
		}
	default:
		return errors.New("the only options after ? are starttls, ca, connections, idle and hello")
	}
	return nil
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
