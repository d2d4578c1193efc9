package audience

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// addressColumn is empty for a channel that goes by user ID.
func addressColumn(name string) string { return channel.Of(name).AddressColumn }

// AddressParser returns what reads a Contact's Address on a channel, or nil if the channel has no addresses.
func (s *Source) AddressParser(ch string) func(string) (message.Address, error) {
	parse := channel.Of(ch).Parse
	if parse == nil {
		return nil
	}
	return func(text string) (message.Address, error) { return parse(text, s.Region) }
}

// devices reads the view that a push goes by.
type devices struct {
	*Source
	sql string
}

func (s *Source) devices(ctx context.Context) (*devices, error) {
	v, err := s.describeView(ctx, s.Devices)
	if err != nil {
		return nil, err
	}
	for _, column := range []string{"user_id", "platform", "token"} {
		if !slices.Contains(v.columns, column) {
			return nil, faultf("a push needs a view %s with user_id, platform and token; name yours in DRUMBEAT_DEVICES, or make it: "+
				"CREATE VIEW %[1]s AS SELECT user_id, platform, token FROM devices", s.Devices)
		}
	}
	return &devices{s, fmt.Sprintf(`SELECT user_id::text, coalesce(platform::text, ''), token::text FROM %s WHERE %s AND token IS NOT NULL ORDER BY 3, 2`,
		s.Devices, v.amongIDs())}, nil
}

// addTo gives each contact their devices, each token once.
func (d *devices) addTo(ctx context.Context, contacts []Contact, userIDs []string) error {
	places := placeFinder{userIDs: userIDs}
	var userID []byte
	var device message.Device
	rows, _ := d.Pool.Query(ctx, d.sql, userIDs)
	_, err := pgx.ForEachRow(rows, []any{&userID, &device.Platform, &device.Token}, func() error {
		device.Platform, device.Token = strings.ToLower(strings.TrimSpace(device.Platform)), strings.TrimSpace(device.Token)
		i, ok := places.find(userID)
		if ok && device.Token != "" && !slices.ContainsFunc(contacts[i].Devices, func(other message.Device) bool { return other.Token == device.Token }) {
			contacts[i].Devices = append(contacts[i].Devices, device)
		}
		return nil
	})
	return blame(err, "cannot read "+d.Devices)
}

// Shape is the contacts view as a single message is checked against it.
type Shape struct{ view *view }

// Shape reads it.
func (s *Source) Shape(ctx context.Context) (Shape, error) {
	v, err := s.describe(ctx)
	if err == nil {
		err = v.check(Request{Channel: channel.Webhook})
	}
	return Shape{v}, err
}

// Has reports whether contacts have a column.
func (s Shape) Has(column string) bool { return slices.Contains(s.view.columns, column) }

// UserID returns an ID as the view spells it. Its error says what it should have been.
func (s Shape) UserID(typed string) (string, error) {
	id, ok := castable(typed, s.view.idType)
	switch {
	case !ok:
		return "", fmt.Errorf("must be of the type of %s.user_id (%s), and at most %d bytes", s.view.Contacts, s.view.idType, maxIDBytes)
	case s.view.idType == "uuid":
		return strings.ToLower(strings.Join([]string{id[:8], id[8:12], id[12:16], id[16:20], id[20:]}, "-")), nil
	case s.view.idType == "bigint":
		number, _ := strconv.ParseInt(id, 10, 64) // castable has parsed it
		return strconv.FormatInt(number, 10), nil
	}
	return id, nil
}
