package clause

// A longer list would pass the 102 KB at which Gmail clips a message.
const mostInDigest = "100"

// RunNews is the IDs of the news in the digest of a run, r.
const RunNews = `SELECT news_id FROM drumbeat.digest_pages JOIN drumbeat.news n ON n.id = news_id WHERE run_id = r.id AND NOT withdrawn`

// listPagesSQL matches the lists that a blog grows by itself: of a tag, a category, an author or a date, and further pages.
const listPagesSQL = `'/(tags?|category|categories|authors?)(/[^/]+)?/?$|/(19|20)\d\d/(\d\d/){0,2}$|/page/\d+/$'`

// NextNews is the IDs of the news for the next digest of a campaign, c. A run that ended before it reached anyone has used none.
const NextNews = `
	SELECT n.id FROM drumbeat.news n JOIN drumbeat.sources s ON s.name = n.source
	WHERE n.source = c.source AND n.found_at >= c.created_at AND NOT n.withdrawn AND (n.url ~ s.only_pattern) IS NOT FALSE
		AND (n.url ~ coalesce(s.skip_pattern, CASE WHEN n.as_listed IS NULL THEN ` + listPagesSQL + ` END)) IS NOT TRUE AND NOT EXISTS (
			SELECT FROM drumbeat.digest_pages d JOIN drumbeat.runs used ON used.id = d.run_id
			WHERE d.news_id = n.id AND (used.campaign_id = c.id OR used.campaign = c.name)
				AND NOT (used.state IN ('failed', 'cancelled') AND used.finished_at IS NOT NULL AND used.sent + used.unknown = 0))
	ORDER BY n.id LIMIT ` + mostInDigest

const listSQL = `SELECT jsonb_strip_nulls(jsonb_build_object('digest',
	jsonb_agg(jsonb_build_object('url', url, 'title', title, 'summary', summary) ORDER BY found_at DESC, id))) FROM drumbeat.news`

// These are what a digest adds to a definition: that of a run, r; or failing that the next of its campaign, c.
const (
	Digest        = `(` + listSQL + ` WHERE id IN (` + RunNews + `))`
	PreviewDigest = `CASE WHEN c.source IS NULL THEN '{}' ELSE (` + listSQL + ` WHERE id IN (` + NextNews + `)) || ` + Digest + ` END`
)
