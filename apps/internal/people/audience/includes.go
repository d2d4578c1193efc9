package audience

import "context"

// Includes reports whether an audience has someone now. Of one that is neither a query nor a list, it is not known.
func Includes(ctx context.Context, people People, userID string) (included, known bool, err error) {
	switch p := people.(type) {
	case query:
		id, fits := castable(userID, p.idType)
		if fits {
			err = p.run(ctx, []string{id}, func(person) error {
				included = true
				return nil
			})
		}
		return included, true, err
	case *listAudience:
		members, err := p.readMembers(ctx, []string{userID})
		return err == nil && members[0].Found, true, err
	}
	return false, false, nil
}
