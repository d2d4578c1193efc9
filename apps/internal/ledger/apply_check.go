package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
)

// definitionsSQL gives the name of each row of a kind, and its content as d. OFFSET 0 has that worked out only once.
var definitionsSQL = map[campaign.Kind]string{
	campaign.KindTemplate: `drumbeat.templates t, LATERAL (SELECT drumbeat.with_parts(jsonb_strip_nulls(to_jsonb(t))) AS d OFFSET 0) content`,
	campaign.KindCampaign: `drumbeat.campaigns c, LATERAL (SELECT drumbeat.definition(c) AS d OFFSET 0) content`,
}

// storedContent is a campaign or a template as a sender would get it.
type storedContent struct {
	definition []byte
	// mayUseFaulty means that it has the name of something whose fault is already known.
	mayUseFaulty bool
}

func (a *applier) readContent(ctx context.Context, tx pgx.Tx, kind campaign.Kind, name string) (c storedContent, err error) {
	faulty := a.folder.Faulty
	err = tx.QueryRow(ctx, `
		SELECT d, coalesce(d ->> 'template' = ANY ($3::text[]), false)
			OR EXISTS (SELECT FROM unnest($2::text[]) part WHERE strpos((d - 'other_partials' - 'files')::text, part) > 0)
		FROM `+definitionsSQL[kind]+` WHERE name = $1`,
		name, slices.Concat(faulty[campaign.KindPartial], faulty[campaign.KindFile]), faulty[campaign.KindTemplate]).Scan(&c.definition, &c.mayUseFaulty)
	return c, err
}

// compile returns the content's own fault. A file that is applied alone may be a draft, so only its partials and files are held against it.
func (a *applier) compile(c storedContent) (warnings []string, _ error) {
	if c.mayUseFaulty {
		return nil, nil
	}
	var d campaign.Definition
	if err := json.Unmarshal(c.definition, &d); err != nil {
		return nil, err
	}
	d.Content = d.WithSampleDigest()
	compiled, err := d.Compile()
	if err == nil {
		return compiled.Warnings(), nil
	}
	d.NotAtHand = true
	if _, anyway := d.Compile(); a.folder.IsOneFile && anyway != nil {
		return []string{"it cannot be sent as it is: " + anyway.Error()}, nil //nolint:nilerr // a draft is stored all the same
	}
	return nil, err
}

// brokenDependentError is the fault that a change would give to a row which uses what is changed.
type brokenDependentError struct {
	kind  campaign.Kind
	name  string
	cause error
}

func (e brokenDependentError) Error() string {
	return fmt.Sprintf("the %s %q is not in the folder, but uses what the folder changes, and could not be sent: %v", e.kind, e.name, e.cause)
}

func (e brokenDependentError) Unwrap() error { return e.cause }

// checkOtherUsers compiles what is not in the folder, but uses something that the folder has changed.
func (a *applier) checkOtherUsers(ctx context.Context, tx pgx.Tx) error {
	if len(a.changed) == 0 {
		return nil
	}
	type user struct{ Name string }
	for _, kind := range []campaign.Kind{campaign.KindTemplate, campaign.KindCampaign} {
		own := append([]string{}, a.folder.Faulty[kind]...)
		for _, f := range a.folder.Files {
			if f.Kind == kind {
				own = append(own, f.Name)
			}
		}
		users := query[user](ctx, tx, `SELECT name FROM `+definitionsSQL[kind]+`
			WHERE name <> ALL ($4::text[]) AND (d -> 'partials' ?| $1::text[] OR d -> 'files' ?| $2::text[] OR d ->> 'template' = ANY ($3::text[])) ORDER BY name`,
			a.changed[campaign.KindPartial], a.changed[campaign.KindFile], a.changed[campaign.KindTemplate], own)
		err := users.each(func(u user) error {
			content, err := a.readContent(ctx, tx, kind, u.Name)
			if err != nil {
				return noRowsAs(nil, err)
			}
			if _, fault := a.compile(content); fault != nil {
				a.folder.Refuse(&campaign.File{Kind: kind, Name: u.Name}, brokenDependentError{kind, u.Name, fault})
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("check each %s that uses what has changed: %w", kind, err)
		}
	}
	return nil
}
