package config

import "time"

// Crawl is how the crawler behaves.
type Crawl struct {
	// Allow is as it was typed.
	Allow          string
	Contact        string
	Delay, Timeout time.Duration
	Concurrency    int
	// QueueURL is for the Lambdas alone.
	QueueURL string
}

// It goes into a comment in the user agent.
var contact = matching("a URL or an email address of up to 200 characters, in ASCII and with no spaces or brackets", `^[!-'*-\[\]-~]{1,200}$`)

func loadCrawl(env *environment) Crawl {
	return Crawl{
		Allow:       env.text("CRAWL_ALLOW", "", anything),
		Contact:     env.text("CRAWL_CONTACT", "https://github.com/drumbeat-mail/drumbeat", contact),
		Delay:       env.duration("CRAWL_DELAY", time.Second, 0, time.Minute),
		Timeout:     env.duration("CRAWL_TIMEOUT", 15*time.Second, time.Millisecond, time.Minute),
		Concurrency: env.number("CRAWL_CONCURRENCY", 32, 1, 512),
		QueueURL:    env.text("CRAWL_QUEUE_URL", "", httpURL),
	}
}
