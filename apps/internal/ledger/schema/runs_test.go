package schema_test

// run is one of the fixture's, with the counts and detail that the release showed for it.
type run struct {
	campaign       string
	audience       []int
	counts, detail string
}

var unpausedRuns = []run{
	{"finished", users(47, 48), "done sent=2", ""},
	// It has two batches queued and two unknown. The provider took one of the unknown calls, and not the other.
	{"sending", append(users(1, 6), 13, 14, 21, 22, 29, 30, 45, 46), "sending sent=6 unknown=4 pending=4", ""},
	{"canary waiting", users(1, 6), "sending sent=2 pending=4", "the canary is out, and the rest wait until 2027-01-05 11:25:56 UTC"},
}

const restored = "no tick has come since 2027-01-05 09:01:23 UTC, as when a backup is restored. " +
	"If another copy of this database went on sending after 2027-01-05 09:01:23 UTC, "

// pausedRuns has every kind of pause that the release can write. A name with commas lists what befell the run, in order.
var pausedRuns = []run{
	// By a person.
	{"operator", users(1, 6), "paused sent=2 pending=4", "someone ran drumbeat pause"},
	{"operator, queued", users(1, 6), "paused pending=6", "someone ran drumbeat pause"},
	{"console", users(1, 6), "paused sent=2 pending=4", "Ada paused it in the console"},
	{"before snapshot", users(1, 6), "paused", "someone ran drumbeat pause"},
	// For a fault.
	{"refused", users(1, 6), "paused sent=2 pending=4", "the provider refused the message: Mailgun answered 400: from parameter is not a valid address. please check documentation"},
	{"missing column", users(1, 6), "paused sent=2 pending=4", "the content uses {{ tier }}, but drumbeat_contacts has no such column; add it, or use one of: user_id, email, name, locale"},
	{"bad pace", users(1, 6), "paused sent=2 pending=4", "pace: \"1/0s\" is not a pace; write recipients/period, such as 1000/5s or 50000/24h, or off"},
	{"channel off", users(1, 6), "paused sent=2 pending=4", "nothing sends email here: DRUMBEAT_MAILGUN_API_KEY is not set; set it to a Mailgun API key that can send and read logs DRUMBEAT_MAILGUN_DOMAIN is not set; set it to your Mailgun sending domain, such as mg.example.com"},
	// By a change to the campaign.
	{"disabled", users(1, 6), "paused sent=2 pending=4", "its campaign has enabled = false"},
	{"disabled, operator", users(1, 6), "paused sent=2 pending=4", "someone ran drumbeat pause"},
	{"deleted", users(1, 6), "paused sent=2 pending=4", "its campaign was deleted"},
	{"audience edited", users(1, 6), "paused sent=2 pending=4", "its audience was edited while its campaign was disabled"},
	// By the brake, or a canary.
	{"bounces", users(15, 22), "paused sent=6 pending=2", "it has passed its max_bounce_percent. Of 6 sent, 5 bounced (83.33%; the limit is 5%) and 0 complained (0.00%; the limit is 0.3%)"},
	{"complaints", users(23, 30), "paused sent=6 pending=2", "it has passed its max_complaint_percent. Of 6 sent, 0 bounced (0.00%; the limit is 5%) and 5 complained (83.33%; the limit is 0.3%)"},
	{"braked canary", users(31, 38), "paused sent=6 pending=2", "it has passed its max_bounce_percent. Of 6 sent, 5 bounced (83.33%; the limit is 5%) and 0 complained (0.00%; the limit is 0.3%)"},
	{"canary silent", users(1, 6), "paused sent=2 pending=4", "its canary, of 2 people, has had no delivery event; check that the provider's webhooks reach the gateway"},
	{"canary blocked", users(1, 6), "paused sent=2 pending=4", "most of its canary is not known to have arrived: of 2 sent, 0 delivered, 0 bounced, 2 undelivered, 0 complained, 0 unsubscribed"},
	// Resumed, then paused before a tick had cleared braked or canary = 'held'.
	{"braked, resumed, operator", users(39, 46), "paused sent=6 pending=2", "someone ran drumbeat pause"},
	{"canary held, resumed, operator", users(1, 6), "paused sent=2 pending=4", "someone ran drumbeat pause"},
	// While it awaited the crawler.
	{"approval", users(1, 6), "paused", "its digest waits for approval"},
	{"broken link", users(1, 6), "paused", "it has 1 broken link: https://gone.invalid/sale (no such host)"},
	{"no crawler", users(1, 6), "paused", "it needs the crawler, and DRUMBEAT_CRAWL_QUEUE_URL is not set; set it to the URL of that SQS queue"},
	// As a possible copy, which overwrites the detail of an earlier pause.
	{"adopted", users(1, 6), "paused sent=2 pending=4", "it was begun by the deployment \"staging\". If another copy of this database went on sending after 2027-01-05 09:00:00 UTC, up to 4 people could get a second copy."},
	{"restored", users(1, 6), "paused sent=2 pending=4", restored + "up to 4 people could get a second copy."},
	{"operator, restored", users(1, 6), "paused sent=2 pending=4", restored + "up to 4 people could get a second copy."},
	{"disabled, restored", users(1, 6), "paused sent=2 pending=4", restored + "up to 4 people could get a second copy."},
	{"braked, restored", users(7, 14), "paused sent=6 pending=2", restored + "up to 2 people could get a second copy."},
	{"canary held, restored", users(1, 6), "paused sent=2 pending=4", restored + "up to 4 people could get a second copy."},
	{"approval, restored", users(1, 6), "paused", restored + "its whole audience could get a second copy."},
}

func users(first, last int) (ids []int) {
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}
