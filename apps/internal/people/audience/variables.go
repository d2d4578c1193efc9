package audience

import (
	"context"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Variables names what content can use: the contacts' columns, and the further ones of a query or a list. It reads nobody.
func (s *Source) Variables(ctx context.Context, sql, list string) (ofContacts, ofAudience []string, err error) {
	v, err := s.describe(ctx)
	if err != nil {
		return nil, nil, err
	}
	ofContacts = slices.Clone(v.columns)
	if s.HasLinks && !slices.Contains(ofContacts, message.UnsubscribeURL) {
		ofContacts = append(ofContacts, message.UnsubscribeURL)
	}
	switch {
	case list != "":
		ofAudience, err = postgres.Column[string](s.Lists.Query(ctx, `SELECT unnest(variables) FROM drumbeat.lists WHERE name = $1`, list))
	case sql != "":
		var columns []string
		columns, err = (&query{contacts: &contacts{view: v}, sql: sql}).statementColumns(ctx)
		for _, column := range columns[min(1, len(columns)):] {
			ofAudience = append(ofAudience, message.AudiencePrefix+column)
		}
	}
	return ofContacts, ofAudience, err
}
