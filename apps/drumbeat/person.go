package main

import (
	"context"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/message"
)

// person is who an argument may stand for.
type person struct {
	// ids is the argument as a user ID, and as the list contact at that user's address or at the argument.
	ids            []string
	usersAtAddress []string
}

func identify(ctx context.Context, a *app.App, typed string) (p person, err error) {
	id, err := a.Audience.StoredID(ctx, typed)
	if p.ids = []string{typed}; id != typed {
		p.ids = append(p.ids, id)
	}
	var asContact []string
	if err == nil {
		asContact, err = a.Audience.ContactIDsOf(ctx, id)
	}
	p.ids = append(p.ids, asContact...)
	address, notAnAddress := message.ParseAddress(typed)
	if err != nil || notAnAddress != nil {
		return p, err
	}
	if id, err = a.Audience.ContactID(ctx, typed); err != nil {
		return p, err
	}
	p.ids = append(p.ids, id)
	p.usersAtAddress, err = a.Audience.UsersAt(ctx, address)
	return p, err
}
