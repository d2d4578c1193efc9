// Package experiment divides an audience among variants and a holdout, and judges what the groups then did. It has no state.
package experiment

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// Place is where one person falls.
type Place struct {
	// Variant is message.Holdout for the holdout. It is empty for those who get the winner, and outside an experiment.
	Variant string
	// Waits means that they are outside the test. So is a like share of the holdout, whose windows then begin at like times.
	Waits bool
}

// Split gives each person their Place in one campaign.
type Split struct {
	seed     [16]byte
	variants []string
	// The shares are from 0 to 1.
	holdout, test float64
}

// NewSplit takes a seed that is the campaign's alone. A campaign that has no variants, holdout or goal leaves everyone in the zero Place.
func NewSplit(d campaign.Definition, seed [16]byte) Split {
	s := Split{seed: seed, holdout: d.HoldoutPercent / 100, test: 1}
	if len(d.Variants) > 0 || s.holdout > 0 || d.GoalSQL != "" {
		s.variants = d.VariantNames()
	}
	if len(s.variants) > 1 {
		s.test = cmp.Or(d.TestPercent, 100) / 100
	}
	return s
}

// Groups returns the variants in order and then any holdout, or nil outside an experiment.
func (s Split) Groups() []string {
	if s.holdout > 0 {
		return append(slices.Clip(s.variants), message.Holdout)
	}
	return s.variants
}

// HasTest reports whether some people wait for a winner.
func (s Split) HasTest() bool { return s.test < 1 }

// FirstShare is the part of the audience, from 0 to 1, that is sent to without waiting for a winner.
func (s Split) FirstShare() float64 { return s.test * (1 - s.holdout) }

// Place draws three times from one hash, so that a change of one share moves nobody in the other draws.
func (s Split) Place(userID string) (p Place) {
	if s.variants == nil {
		return p
	}
	var buffer [64]byte
	hash := sha256.Sum256(append(append(buffer[:0], s.seed[:]...), userID...))
	draw := func(i int) float64 { return float64(binary.BigEndian.Uint32(hash[4*i:])) / (1 << 32) }
	switch p.Waits = draw(0) >= s.test; {
	case draw(1) < s.holdout:
		p.Variant = message.Holdout
	case !p.Waits:
		p.Variant = s.variants[int(draw(2)*float64(len(s.variants)))]
	}
	return p
}
