package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// Messages are kept in blocks of this size, and equal blocks once. So all of them fit in memory, to be checked after the clock has stopped.
const blockBytes = 512

// smtpSink is a mail server that offers PIPELINING, and keeps whatever it is sent.
type smtpSink struct {
	net.Listener
	// roundTrip delays each answer to what has come so far, as distance would.
	roundTrip time.Duration

	mu       sync.Mutex
	arrivals []arrival
	blocks   []string
	placeOf  map[string]int32
	// began is the time of the first connection, and ended that of the last message.
	began, ended time.Time
}

// arrival is a message as it was sent. Its body is places among the sink's blocks.
type arrival struct {
	to, header string
	body       []int32
}

func startSMTPSink(roundTrip time.Duration) *smtpSink {
	listener := servers.Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	s := &smtpSink{Listener: listener, roundTrip: roundTrip, placeOf: map[string]int32{}}
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			s.mu.Lock()
			if s.began.IsZero() {
				s.began = time.Now()
			}
			s.mu.Unlock()
			go s.converse(socket)
		}
	}()
	return s
}

// converse ends at any error. The check then finds who is missing.
func (s *smtpSink) converse(socket net.Conn) {
	defer func() { _ = socket.Close() }()
	in, out := bufio.NewReader(socket), bufio.NewWriter(socket)
	answer := func(reply string) {
		if _, _ = out.WriteString(reply); in.Buffered() == 0 {
			time.Sleep(s.roundTrip)
			_ = out.Flush()
		}
	}
	var to string
	var message []byte
	answer("220 sink\r\n")
	for line, err := in.ReadString('\n'); err == nil; line, err = in.ReadString('\n') {
		switch verb, rest, _ := strings.Cut(strings.TrimSpace(line), " "); verb {
		case "EHLO":
			answer("250-sink\r\n250 PIPELINING\r\n")
		case "RCPT":
			to += strings.Trim(strings.TrimPrefix(rest, "TO:"), "<>")
			answer("250 OK\r\n")
		case "DATA":
			answer("354 Go on\r\n")
			if message, err = readMessage(in, message[:0]); err != nil {
				return
			}
			s.keep(to, message)
			to = ""
			answer("250 OK\r\n")
		case "QUIT":
			answer("221 Bye\r\n")
			return
		default:
			answer("250 OK\r\n")
		}
	}
}

// readMessage looks for the final dot only at the end of what has come, since Drumbeat waits for the reply to it.
func readMessage(in io.Reader, message []byte) ([]byte, error) {
	for !bytes.HasSuffix(message, []byte("\r\n.\r\n")) {
		message = slices.Grow(message, 64<<10)
		n, err := in.Read(message[len(message):cap(message)])
		if err != nil {
			return nil, err
		}
		message = message[:len(message)+n]
	}
	return bytes.TrimSuffix(message, []byte(".\r\n")), nil
}

func (s *smtpSink) keep(to string, message []byte) {
	header, body, _ := bytes.Cut(message, []byte("\r\n\r\n"))
	a := arrival{to: to, header: string(header), body: make([]int32, 0, len(body)/blockBytes+1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	for block := range slices.Chunk(body, blockBytes) {
		place, known := s.placeOf[string(block)]
		if !known {
			place, s.blocks = int32(len(s.blocks)), append(s.blocks, string(block))
			s.placeOf[s.blocks[place]] = place
		}
		a.body = append(a.body, place)
	}
	s.arrivals, s.ended = append(s.arrivals, a), time.Now()
}

// check returns how long the messages took, if each of these people, by address, got one and it is their own.
func (s *smtpSink) check(names map[string]string, isOwn func(m smtpMessage, name string) bool) (time.Duration, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mailed := map[string]bool{}
	for _, a := range s.arrivals {
		name, expected := names[a.to]
		if !expected || mailed[a.to] {
			return 0, fmt.Errorf("%q is not in the audience, or was mailed twice", a.to)
		}
		mailed[a.to] = true
		sent := []string{a.header, "\r\n\r\n"}
		for _, place := range a.body {
			sent = append(sent, s.blocks[place])
		}
		if m, err := decodeSMTP(strings.Join(sent, "")); err != nil {
			return 0, fmt.Errorf("the message to %s: %w", a.to, err)
		} else if m.to != a.to || !isOwn(m, name) {
			return 0, fmt.Errorf("%s got a message that is not theirs: %.300q", a.to, m)
		}
	}
	if len(mailed) < len(names) {
		return 0, fmt.Errorf("%d of %d people got nothing", len(names)-len(mailed), len(names))
	}
	return s.ended.Sub(s.began), nil
}
