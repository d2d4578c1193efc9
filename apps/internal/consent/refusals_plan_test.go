package consent_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/drumbeat-mail/drumbeat/apps/internal/consent"
	"github.com/drumbeat-mail/drumbeat/apps/internal/postgres"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testsite"
)

func TestRefusalsProbeTheIndexesWithOrWithoutStatistics(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.Exec(`INSERT INTO drumbeat.suppressions (mailbox, reason, source, created_at)
		SELECT md5(n::text)::uuid, 'bounce', 'import', now() FROM generate_series(1, 5000) n`)
	site.Exec(`INSERT INTO drumbeat.choices (pseudonym, channel, topic, wanted, changed_at)
		SELECT mailbox, '', '', false, now() FROM drumbeat.suppressions`)
	batch := make(postgres.UUIDs, 1000)
	for _, state := range []string{"just after an import", "once analysed"} {
		rows, _ := site.Pool.Query(t.Context(), `EXPLAIN `+consent.RefusalsSQL, batch, batch, "email", "news")
		lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
		site.Check(err)
		plan := strings.Join(lines, "\n")
		if strings.Contains(plan, "Seq Scan") || !strings.Contains(plan, "Index Cond: (mailbox = ANY") || !strings.Contains(plan, "Index Cond: (pseudonym = ANY") {
			t.Errorf("%s, a batch would read a whole table:\n%s", state, plan)
		}
		site.Exec(`ANALYZE drumbeat.suppressions, drumbeat.choices`)
	}
}
