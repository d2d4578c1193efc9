package notice

import (
	"fmt"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/words"
)

const campaignsListed = 30

// Sum adds up some of one campaign's runs.
type Sum struct {
	Campaign                             string
	Runs, Sent, Skipped, Failed, Unknown int64
	// Unsettled is the first of them that has people who failed or are unknown, or 0.
	Unsettled int64
}

// SequenceDay is the report of the runs in a sequence that had none of their own. first is the campaign that it begins with.
func SequenceDay(first string, sums []Sum) Notice {
	var lines []string
	for _, s := range sums {
		line := fmt.Sprintf("%s: %s sent and %s skipped, in %s", s.Campaign, words.Number(s.Sent), words.Number(s.Skipped), words.Counted(s.Runs, "run"))
		if s.Unsettled != 0 {
			line += fmt.Sprintf("; %s failed and %s unknown, from run %d on", words.Number(s.Failed), words.Number(s.Unknown), s.Unsettled)
		}
		lines = append(lines, line)
	}
	return about(CampaignPage(first), "The sequence \"%s\", in the last day:\n%s\nFor more: drumbeat status %s",
		first, strings.Join(words.FirstFew(lines, campaignsListed), "\n"), words.Argument(first))
}
