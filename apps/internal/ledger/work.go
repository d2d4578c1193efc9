package ledger

import "github.com/drumbeat-mail/drumbeat/apps/internal/ledger/internal/clause"

// pauseEndsSQL holds if a run's pause is about to end by itself, since its campaign has been enabled or has expired by $1.
const pauseEndsSQL = `EXISTS (SELECT FROM drumbeat.runs r JOIN drumbeat.campaigns c ON c.id = r.campaign_id
	WHERE r.finished_at IS NULL AND r.state = 'paused' AND (` + pausedAsDisabledSQL + ` AND c.enabled OR c.expires_at <= $1 AND r.audience IS NOT NULL))`

// HasWorkSQL holds if at $1 a run, a goal, a plan or a single message is due or under way.
var HasWorkSQL = clause.Busy(`''`) + ` OR ` + pauseEndsSQL + ` OR ` + anyPlanSQL + ` OR ` + anyOpenSingleSQL
