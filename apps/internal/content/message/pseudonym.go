package message

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"
)

// Pseudonym stands for a user ID or a mailbox without showing it. It is stored, so it is always made the same way.
type Pseudonym [16]byte

// Pseudonyms makes them under an installation's key. It is for one goroutine.
type Pseudonyms struct {
	mac    hash.Hash
	buffer []byte
}

// NewPseudonyms takes the key in drumbeat.contact_key.
func NewPseudonyms(key []byte) *Pseudonyms { return &Pseudonyms{mac: hmac.New(sha256.New, key)} }

// OfMailbox is the same for an address in any letter case.
func (p *Pseudonyms) OfMailbox(address Address) Pseudonym { return p.of("", address.Mailbox()) }

// OfUser is never that of a mailbox, even when the ID is an address.
func (p *Pseudonyms) OfUser(userID string) Pseudonym { return p.of("\x00", userID) }

// OfContent stands for a request, so that a repeat can be told from another.
func (p *Pseudonyms) OfContent(text string) Pseudonym { return p.of("\x02", text) }

func (p *Pseudonyms) of(prefix, text string) Pseudonym {
	p.buffer = append(append(p.buffer[:0], prefix...), text...)
	p.mac.Reset()
	p.mac.Write(p.buffer)
	p.buffer = p.mac.Sum(p.buffer[:0])
	return Pseudonym(p.buffer)
}
