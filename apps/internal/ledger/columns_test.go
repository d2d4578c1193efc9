package ledger_test

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestTheTableOfColumnsAgreesWithTheDatabase(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	const ofCampaigns = ` FROM information_schema.columns WHERE table_schema = 'drumbeat' AND table_name = 'campaigns'`
	const aValue = `CASE data_type WHEN 'ARRAY' THEN '{a}' WHEN 'timestamp with time zone' THEN '2030-01-01' WHEN 'time without time zone' THEN '09:00' ELSE '1' END`
	kept := strings.Fields(site.Text(`SELECT string_agg(key, ' ') FROM jsonb_object_keys(drumbeat.definition(jsonb_populate_record(
		NULL::drumbeat.campaigns, (SELECT jsonb_object_agg(column_name, ` + aValue + `)` + ofCampaigns + `)))) key`))

	listed := []string{"id", "created_at"}
	for _, column := range campaign.Columns {
		listed = append(listed, column.Name)
		if column.Timing != campaign.Live && !slices.Contains(kept, column.Name) {
			t.Errorf("%s is frozen, but drumbeat.definition() drops it", column.Name)
		}
		named := ofCampaigns + ` AND column_name = '` + column.Name + `'`
		if dataType := site.Text(`SELECT data_type::text` + named); column.Interval != (dataType == "interval") {
			t.Errorf("%s is of type %s, but Interval is %v", column.Name, dataType, column.Interval)
		}
		stored := site.Text(`SELECT coalesce(column_default::text, 'NULL')` + named)
		row, _ := json.Marshal(map[string]any{column.Name: column.Default})
		if site.Text(`SELECT (`+column.Name+` IS NOT DISTINCT FROM `+stored+`)::text
			FROM jsonb_populate_record(NULL::drumbeat.campaigns, '`+string(row)+`')`) != "true" {
			t.Errorf("the default of %s is %s, not %v", column.Name, stored, column.Default)
		}
	}
	stored := strings.Fields(site.Text(`SELECT string_agg(column_name::text, ' ')` + ofCampaigns))
	slices.Sort(stored)
	slices.Sort(listed)
	if !slices.Equal(stored, listed) {
		t.Errorf("drumbeat.campaigns has\n%v\nbut campaign.Columns has\n%v", stored, listed)
	}

	// A run adds these to its campaign's columns.
	kept = append(kept, "template_channel", "digest", "partials", "other_partials", "files", "other_files", "first_list", "-")
	for _, field := range reflect.VisibleFields(reflect.TypeFor[campaign.Definition]()) {
		if tag := field.Tag.Get("json"); field.IsExported() && !field.Anonymous && !slices.Contains(kept, tag) {
			t.Errorf("Definition.%s reads %q, which drumbeat.definition() does not have", field.Name, tag)
		}
	}
}

func TestTheTableOfColumnsAgreesWithTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/campaigns.md")
	if err != nil {
		t.Fatal(err)
	}
	// has reports whether a row of a section's table says something, and has the column in its first cell.
	has := func(heading, says, column string) bool {
		_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		return slices.ContainsFunc(strings.Split(section, "\n| ")[1:], func(row string) bool {
			first, rest, _ := strings.Cut(row, " | ")
			return strings.Contains(first, "`"+column+"`") && strings.HasPrefix(rest, says)
		})
	}
	for _, column := range campaign.Columns {
		if !has("Columns", "", column.Name) {
			t.Errorf("the docs do not list %s", column.Name)
		}
		for timing, says := range map[campaign.Timing]string{campaign.Live: "At once", campaign.AtNextRun: "In the next run"} {
			if has("Editing a campaign during a run", says, column.Name) != (column.Timing == timing) {
				t.Errorf("the docs and the table differ on whether a change to %s takes effect %q", column.Name, says)
			}
		}
	}
}
