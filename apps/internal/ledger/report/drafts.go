package report

import (
	"context"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/draft"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

// Drafts reads what authors work on, and what they choose from.
type Drafts reader

// ListedDraft is a draft as a list shows it.
type ListedDraft struct {
	IsTemplate, IsNew       bool
	Name, Channel, EditedBy string
	EditedAt                time.Time
}

// List returns those whose name has a text in it, the last edited first.
func (r Drafts) List(ctx context.Context, search string, offset, limit int) ([]ListedDraft, error) {
	return postgres.Collect[ListedDraft](r.pool.Query(ctx, `
		SELECT kind = 'template', is_new, name, base ->> 'channel', edited_by, edited_at FROM drumbeat.drafts
		WHERE strpos(lower(name), lower($1)) > 0 ORDER BY edited_at DESC, name, kind OFFSET $2 LIMIT $3`, search, offset, limit))
}

// ListedTemplate is a template as a list shows it.
type ListedTemplate struct {
	Name, Channel, Subject string
	InGit, HasDraft        bool
}

// Templates returns those whose name has a text in it, by name.
func (r Drafts) Templates(ctx context.Context, search string, offset, limit int) ([]ListedTemplate, error) {
	return postgres.Collect[ListedTemplate](r.pool.Query(ctx, `
		SELECT name, channel, left(coalesce(subject, text_body, ''), 100), EXISTS (SELECT FROM drumbeat.applied_files WHERE template = t.name),
			EXISTS (SELECT FROM drumbeat.drafts WHERE kind = 'template' AND name = t.name)
		FROM drumbeat.templates t WHERE strpos(lower(name), lower($1)) > 0 ORDER BY name OFFSET $2 LIMIT $3`, search, offset, limit))
}

// UsersOf names the campaigns that use a template.
func (r Drafts) UsersOf(ctx context.Context, template string) ([]string, error) {
	return postgres.Column[string](r.pool.Query(ctx, `SELECT name FROM drumbeat.campaigns WHERE template = $1 ORDER BY name`, template))
}

// Choice is something that an author can choose by its name.
type Choice struct{ Name, Description string }

// Choices has each kind in order of name.
type Choices struct {
	Segments, Lists           []Choice
	Topics, Layouts, Partials []string
}

const choicesSQL = `
	SELECT (SELECT jsonb_agg(jsonb_build_object('Name', name, 'Description', description) ORDER BY name) FROM drumbeat.segments),
		(SELECT jsonb_agg(jsonb_build_object('Name', name, 'Description', 'imported on ' || to_char(imported_at AT TIME ZONE 'UTC', 'FMDD Mon YYYY')) ORDER BY name)
			FROM drumbeat.lists),
		ARRAY(SELECT name FROM drumbeat.topics UNION SELECT topic FROM drumbeat.sent_topics UNION SELECT topic FROM drumbeat.campaigns ORDER BY 1),
		ARRAY(SELECT name FROM drumbeat.partials WHERE body ~ '\{\{-?\s*content\M' ORDER BY name),
		ARRAY(SELECT name FROM drumbeat.partials WHERE body !~ '\{\{-?\s*content\M' ORDER BY name)`

// Choices returns what a draft can name.
func (r Drafts) Choices(ctx context.Context) (c Choices, err error) {
	err = r.pool.QueryRow(ctx, choicesSQL).Scan(&c.Segments, &c.Lists, &c.Topics, &c.Layouts, &c.Partials)
	return c, err
}

// UsualSender is the from_address of a channel's newest campaign, or is empty.
func (r Drafts) UsualSender(ctx context.Context, channel string) (from string, err error) {
	err = r.pool.QueryRow(ctx, `SELECT coalesce((SELECT from_address FROM drumbeat.campaigns WHERE channel = $1 AND from_address <> '' ORDER BY id DESC LIMIT 1), '')`,
		channel).Scan(&from)
	return from, err
}

// AsIf reads the campaign or the template that a row would be once it was stored. Of a template it has only the definition.
func (r Drafts) AsIf(ctx context.Context, key draft.Key, row draft.Row) (c Campaign, err error) {
	if key.Kind == campaign.KindCampaign {
		return Campaigns(r).AsIf(ctx, key.Name, row.JSON())
	}
	err = r.pool.QueryRow(ctx, `SELECT drumbeat.with_parts($1::jsonb)`, string(row.JSON())).Scan(&c.Definition)
	c.Definition.IsTemplate = true
	return c, err
}
