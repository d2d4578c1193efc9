package lists

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// stageAll fills the temporary tables.
func (im *importer) stageAll(ctx context.Context, file *File) error {
	for {
		chunk, err := file.NextChunk()
		if err != nil {
			return err
		} else if len(chunk) == 0 {
			return im.matcher.CopyMatches(ctx, im.tx, pgx.Identifier{"pg_temp", "drumbeat_matches"})
		}
		if err := im.stage(ctx, chunk); err != nil {
			return err
		}
	}
}

func (im *importer) stage(ctx context.Context, chunk []Entry) error {
	userIDs := make([]string, len(chunk))
	for i := range chunk {
		userIDs[i] = chunk[i].UserID
	}
	users, err := im.matcher.FindUsers(ctx, userIDs)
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
			case user.ID != "":
				if current, _ := message.ParseAddress(user.Email); e.Address != "" && current.Mailbox() != e.Address.Mailbox() {
					im.OtherAddresses.Add(e.Line)
				}
				return []any{e.Line, user.ID, nil, nil, e.Values, nil}, nil
			case e.Address == "":
				return []any{e.Line, nil, nil, nil, nil, fmt.Sprintf("unknown user ID %.128q, and %s", e.UserID, e.AddressFault)}, nil
			default:
				addresses = append(addresses, string(e.Address))
				if e.UserID != "" {
					im.UnknownIDs.Add(e.Line)
				}
				return []any{e.Line, nil, im.matcher.ContactID(e.Address), string(e.Address), e.Values, nil}, nil
			}
		}))
	if err != nil {
		return fmt.Errorf("store the rows: %w", err)
	}
	return im.matcher.Want(ctx, addresses)
}
