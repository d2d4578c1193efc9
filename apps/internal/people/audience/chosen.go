package audience

import (
	"context"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Chooser gives do distinct user IDs, some at a time, with the reason for which those are skipped or "".
type Chooser func(ctx context.Context, do func(userIDs []string, skip string) error) error

// chosen is people whose IDs come from a Chooser, and who are read like any others.
type chosen struct {
	People
	source  *Source
	request Request
}

// Stream implements People. Those whom the Chooser skips come first, and are not counted in Member.Of.
func (c chosen) Stream(ctx context.Context, do func(Member) error) error {
	ctx, cancel := context.WithTimeout(postgres.Allow(ctx, c.source.Timeout), c.source.Timeout)
	defer cancel()
	whole := c.request
	whole.Chooser, whole.MostBytes = nil, 0
	inFull, err := c.source.People(ctx, whole)
	if err != nil {
		return err
	}
	addresses, err := c.source.People(ctx, Request{Channel: whole.Channel, List: whole.List, Locale: whole.Locale, Timezone: whole.Timezone})
	if err != nil {
		return err
	}
	d := c.source.newDeduplicator(whole.Channel, whole.Group)
	defer d.close()
	d.refuse = whole.Refuse
	err = c.request.Chooser(ctx, func(userIDs []string, skip string) (err error) {
		if skip == "" {
			return d.addRead(ctx, addresses.Read, userIDs)
		}
		for i := 0; i < len(userIDs) && err == nil; i++ {
			err = do(Member{UserID: userIDs[i], Skip: skip})
		}
		return err
	})
	if err != nil {
		return err
	}
	return d.each(ctx, inFull.Read, do)
}

func (d *deduplicator) addRead(ctx context.Context, read readFunc, userIDs []string) error {
	for some := range slices.Chunk(userIDs, fetchRows) {
		contacts, err := read(ctx, some)
		for i := 0; i < len(contacts) && err == nil; i++ {
			err = d.add(person{userID: []byte(some[i]), address: []byte(contacts[i].Address), locale: contacts[i].Locale, timezone: contacts[i].Timezone})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// WithValues implements People. No query gives them any.
func (c chosen) WithValues([]string, map[string]Values) People { return c }
