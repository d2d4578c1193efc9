package audience

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

const (
	chunkRows  = 5000
	chunkBytes = 2 << 20
)

func (im *importer) stageAll(ctx context.Context, next func() (Entry, error)) error {
	var chunk []Entry
	for size := 0; ; {
		entry, err := next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		size += len(entry.UserID)
		for name, value := range entry.Values {
			size += len(name) + len(value) + 64 // and its place in the map
		}
		if chunk = append(chunk, entry); len(chunk) == chunkRows || size > chunkBytes {
			if err := im.stage(ctx, chunk); err != nil {
				return err
			}
			chunk, size = chunk[:0], 0
		}
	}
	if err := im.stage(ctx, chunk); err != nil {
		return err
	}
	return im.matchAddresses(ctx)
}

func (im *importer) stage(ctx context.Context, chunk []Entry) error {
	users, err := im.findUsers(ctx, chunk)
	if err != nil {
		return err
	}
	var addresses []string
	_, err = im.tx.CopyFrom(ctx, pgx.Identifier{"pg_temp", "drumbeat_entries"},
		[]string{"line", "user_id", "contact_id", "email", "variables", "refusal"},
		pgx.CopyFromSlice(len(chunk), func(i int) ([]any, error) {
			switch e, user := chunk[i], users[i]; {
			case e.Refusal != "":
				return []any{e.Line, nil, nil, nil, nil, e.Refusal}, nil
			case user.id != "":
				if current, _ := message.ParseAddress(user.email); e.Address != "" && current.Mailbox() != e.Address.Mailbox() {
					im.OtherAddresses.Add(e.Line)
				}
				return []any{e.Line, user.id, nil, nil, e.Values, nil}, nil
			case e.Address == "":
				return []any{e.Line, nil, nil, nil, nil, fmt.Sprintf("unknown user ID %.128q, and %s", e.UserID, e.AddressFault)}, nil
			default:
				if addresses = append(addresses, string(e.Address)); e.UserID != "" {
					im.UnknownIDs.Add(e.Line)
				}
				return []any{e.Line, nil, im.ids.of(e.Address), string(e.Address), e.Values, nil}, nil
			}
		}))
	if err != nil {
		return fmt.Errorf("store the rows: %w", err)
	}
	return im.want(ctx, addresses)
}
