package audience

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// A roster's streams: every ID in order, then for each part of the hash's range
// the hashes, and the IDs of those whose hash is repeated.
const (
	parts         = 256
	idStream      = 0
	hashStreams   = 1
	sharerStreams = hashStreams + parts

	rosterMemory    = 16 << 20
	confirmedAtOnce = 1000
)

// roster finds who shares a mailbox, in bounded memory and without making the
// user's database sort addresses. It keeps 40 bits of each mailbox's hash and no
// address, and reads the addresses again of the few whose hashes are equal.
type roster struct {
	spool
	hash func([]byte) uint64
	// parse reads an address that is not for email.
	parse           func(string) (message.Address, error)
	people          uint32
	record, mailbox []byte
}

func newRoster() *roster {
	seed := maphash.MakeSeed()
	return &roster{
		spool: spool{streams: make([]stream, sharerStreams+parts), room: rosterMemory},
		hash:  func(mailbox []byte) uint64 { return maphash.Bytes(seed, mailbox) },
	}
}

func (s *Source) rosterFor(channel string) *roster {
	r := newRoster()
	if channel == message.SMS {
		r.parse = s.AddressParser(channel)
	}
	return r
}

// add takes the next person, whose ID is of at most maxIDBytes.
func (r *roster) add(userID, email []byte) error {
	if r.people == math.MaxUint32 {
		return Fault("the audience has over four billion people; check it for a join without a condition")
	}
	var part byte
	if mailbox := r.mailboxOf(email); len(mailbox) > 0 {
		hash := r.hash(mailbox)
		part, r.record = byte(hash), binary.LittleEndian.AppendUint64(r.record[:0], hash>>32<<32|uint64(r.people))
		if err := r.spool.add(hashStreams+int(part), r.record); err != nil {
			return err
		}
	}
	r.people++
	return r.addID(idStream, part, userID)
}

// addID writes the record that eachID reads.
func (r *roster) addID(to int, part byte, userID []byte) error {
	r.record = append(append(r.record[:0], part, byte(len(userID))), userID...)
	return r.spool.add(to, r.record)
}

// mailboxOf is Address.Mailbox, but for ASCII it neither checks nor allocates.
func (r *roster) mailboxOf(email []byte) []byte {
	if r.parse != nil {
		address, _ := r.parse(string(email)) // empty if it is none
		return []byte(address)
	}
	r.mailbox = append(r.mailbox[:0], bytes.TrimSpace(email)...)
	for i, b := range r.mailbox {
		if b >= utf8.RuneSelf {
			address, _ := message.ParseAddress(string(email)) // empty if it is none
			return []byte(address.Mailbox())
		} else if 'A' <= b && b <= 'Z' {
			r.mailbox[i] = b + 'a' - 'A'
		}
	}
	return r.mailbox
}

type readFunc func(ctx context.Context, userIDs []string) ([]Contact, error)

// each calls do for everyone in the order of adding, but those who may share a mailbox come last.
func (r *roster) each(ctx context.Context, read readFunc, take func(Member) error) error {
	do := func(m Member) error {
		m.Of = int64(r.people)
		return take(m)
	}
	repeated, err := r.repeatedHashes()
	if err != nil {
		return err
	}
	person := 0
	err = r.eachID(idStream, func(part byte, userID string) error {
		mayShare := repeated[person/8]&(1<<(person%8)) != 0
		if person++; !mayShare {
			return do(Member{UserID: userID})
		}
		return r.addID(sharerStreams+int(part), part, []byte(userID))
	})
	for part := 0; err == nil && part < parts; part++ {
		err = r.confirm(ctx, sharerStreams+part, read, do)
	}
	return err
}

// repeatedHashes returns a bit for each person, set if another has their hash.
func (r *roster) repeatedHashes() ([]byte, error) {
	repeated := make([]byte, r.people/8+1)
	firstWith := make(map[uint32]uint32, r.people/parts)
	for part := range parts {
		clear(firstWith)
		err := r.read(hashStreams+part, func(records []byte) error {
			for ; len(records) > 0; records = records[8:] {
				person, hash := binary.LittleEndian.Uint32(records), binary.LittleEndian.Uint32(records[4:])
				if first, seen := firstWith[hash]; seen {
					repeated[first/8] |= 1 << (first % 8)
					repeated[person/8] |= 1 << (person % 8)
				} else {
					firstWith[hash] = person
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return repeated, nil
}

func (r *roster) eachID(from int, do func(part byte, userID string) error) error {
	return r.read(from, func(records []byte) error {
		for rest := string(records); rest != ""; {
			end := 2 + int(rest[1])
			if err := do(rest[0], rest[2:end]); err != nil {
				return err
			}
			rest = rest[end:]
		}
		return nil
	})
}

// confirm goes by the addresses themselves.
func (r *roster) confirm(ctx context.Context, from int, read readFunc, do func(Member) error) error {
	h := households{do: do, served: map[string]bool{}, standby: map[string]string{}, parse: r.parse}
	if h.parse == nil {
		h.parse = message.ParseAddress
	}
	var userIDs []string
	readSome := func() error {
		contacts, err := read(ctx, userIDs)
		for i := 0; err == nil && i < len(userIDs); i++ {
			err = h.add(userIDs[i], contacts[i])
		}
		userIDs = userIDs[:0]
		return err
	}
	err := r.eachID(from, func(_ byte, userID string) error {
		if userIDs = append(userIDs, userID); len(userIDs) < confirmedAtOnce {
			return nil
		}
		return readSome()
	})
	if err == nil && len(userIDs) > 0 {
		err = readSome()
	}
	if err != nil {
		return err
	}
	return h.finish()
}

// households gives each mailbox's copy to the first in it who passes only_if, or else to the first.
type households struct {
	do      func(Member) error
	parse   func(string) (message.Address, error)
	served  map[string]bool
	standby map[string]string
}

func (h *households) add(userID string, contact Contact) error {
	address, notAnAddress := h.parse(contact.Address)
	mailbox := address.Mailbox()
	switch _, waiting := h.standby[mailbox]; {
	case notAnAddress != nil: // each gets their own reason, when they are sent to
		return h.do(Member{UserID: userID})
	case h.served[mailbox] || contact.Excluded && waiting:
		return h.do(Member{UserID: userID, SharesMailbox: true})
	case contact.Excluded:
		h.standby[mailbox] = userID
		return nil
	}
	h.served[mailbox] = true
	return h.do(Member{UserID: userID})
}

func (h *households) finish() error {
	for _, mailbox := range slices.Sorted(maps.Keys(h.standby)) {
		if err := h.do(Member{UserID: h.standby[mailbox], SharesMailbox: h.served[mailbox]}); err != nil {
			return err
		}
	}
	return nil
}
