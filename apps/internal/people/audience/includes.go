package audience

import (
	"context"
	"errors"
)

// Includes reports whether an audience has someone now. It must be a query or a list.
func Includes(ctx context.Context, people People, userID string) (included bool, err error) {
	switch p := people.(type) {
	case query:
		id, fits := castable(userID, p.idType)
		if fits {
			err = p.run(ctx, []string{id}, func(person) error {
				included = true
				return nil
			})
		}
		return included, err
	case *listAudience:
		members, err := p.readMembers(ctx, []string{userID})
		return err == nil && members[0].Found, err
	}
	return false, errors.New("only a run can tell whom this audience has")
}
