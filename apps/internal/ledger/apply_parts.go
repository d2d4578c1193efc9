package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
)

// storedRowSQL reads the row named $1 for a diff.
var storedRowSQL = map[campaign.Kind]string{
	campaign.KindPartial: `SELECT jsonb_strip_nulls(to_jsonb(p)) - 'name' FROM drumbeat.partials p WHERE name = $1`,
	campaign.KindFile: `SELECT jsonb_build_object('content_type', content_type,
		'content', format('%s bytes, SHA-256 %s', octet_length(content), left(encode(sha256(content), 'hex'), 16))) FROM drumbeat.files WHERE name = $1`,
	campaign.KindSegment:  `SELECT jsonb_strip_nulls(to_jsonb(s)) - 'name' FROM drumbeat.segments s WHERE name = $1`,
	campaign.KindTemplate: `SELECT jsonb_strip_nulls(to_jsonb(t)) - 'name' FROM drumbeat.templates t WHERE name = $1`,
	campaign.KindCampaign: `SELECT jsonb_strip_nulls(to_jsonb(c)) - '{id,name,created_at}'::text[] FROM drumbeat.campaigns c WHERE name = $1`,
}

const writePartSQL = `
	INSERT INTO drumbeat.%[1]s AS old (name, %[2]s)
	SELECT name, %[2]s FROM jsonb_populate_record(NULL::drumbeat.%[1]s, $1::jsonb)
	ON CONFLICT (name) DO UPDATE SET (%[2]s) = (%[3]s) WHERE (%[4]s) IS DISTINCT FROM (%[3]s)
	RETURNING xmax = 0`

const writeFileSQL = `
	INSERT INTO drumbeat.files AS old (name, content_type, content) VALUES ($1, $2, $3)
	ON CONFLICT (name) DO UPDATE SET content_type = excluded.content_type, content = excluded.content
	WHERE (old.content_type, old.content) <> (excluded.content_type, excluded.content)
	RETURNING xmax = 0`

// writePart creates or updates a partial, a file, a segment or a template.
func writePart(ctx context.Context, tx pgx.Tx, c *Change) error {
	if c.Kind == campaign.KindFile {
		return c.noteWrite(tx.QueryRow(ctx, writeFileSQL, c.Name, c.Columns["content_type"], c.Columns["content"]))
	}
	table, names, values := "partials", []string{"body", "translations"}, map[string]any{}
	if c.Kind == campaign.KindSegment {
		table, names = "segments", []string{"description", "audience_sql"}
	}
	if c.Kind == campaign.KindTemplate {
		table, names = "templates", nil
		for _, column := range campaign.Columns {
			if column.InTemplate && column.Name != "name" {
				names, values[column.Name] = append(names, column.Name), column.Default
			}
		}
	}
	maps.Copy(values, c.Columns)
	row, err := json.Marshal(values)
	if err != nil {
		return err
	}
	of := func(prefix string) string { return prefix + strings.Join(names, ", "+prefix) }
	return c.noteWrite(tx.QueryRow(ctx, fmt.Sprintf(writePartSQL, table, of(""), of("excluded."), of("old.")), string(row)))
}

// RunBehind is an unfinished run that has its own copy of what an apply changed.
type RunBehind struct {
	ID       int64
	Campaign string
	Paused   bool
	// Parts are each a kind and a name, as in: partial "footer".
	Parts []string
}

const runsBehindSQL = `
	SELECT r.id, r.campaign, r.state = 'paused', array_agg(kind || ' "' || name || '"' ORDER BY kind, name)
	FROM drumbeat.runs r, LATERAL (
		SELECT 'partial' AS kind, name FROM jsonb_object_keys(r.definition -> 'partials') name WHERE name = ANY ($1::text[])
		UNION ALL SELECT 'file', name FROM jsonb_object_keys(r.definition -> 'files') name WHERE name = ANY ($2::text[])
		UNION ALL SELECT 'template', r.definition ->> 'template' WHERE r.definition ->> 'template' = ANY ($3::text[])) kept
	WHERE r.finished_at IS NULL AND r.state <> 'cancelled'
	GROUP BY r.id ORDER BY r.id`

func (a *applier) findRunsBehind(ctx context.Context, tx pgx.Tx) error {
	if len(a.changed) == 0 {
		return nil
	}
	runs := query[RunBehind](ctx, tx, runsBehindSQL, a.changed[campaign.KindPartial], a.changed[campaign.KindFile], a.changed[campaign.KindTemplate])
	a.RunsBehind = runs.all
	return runs.err
}
