package ledger

import "github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"

// HasWorkSQL holds if at $1 a run, a goal, a plan or a single message is due or under way.
var HasWorkSQL = clause.Busy(`''`) + ` OR ` + anyPlanSQL + ` OR ` + anyOpenSingleSQL
