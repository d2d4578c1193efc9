// Package crawl is the web crawler, and all that the rest of Drumbeat needs to know of it.
//
// A [Crawler], made by [New], has three uses. [Crawler.Crawl] lists the pages that a [Plan] leads to,
// and [Crawler.Check] says which links of a message are broken; a command waits for both.
// [Crawler.Work] serves the background: the sources of digests, and the link checks of runs.
// At each tick, the [Scheduler] queues that work and lets runs go on when theirs is done.
//
// All three run the same loop, on state that any number of processes share in PostgreSQL:
//
//  1. Claim a lease on each host that is ready. A lease is the right to one request (package frontier).
//  2. Visit: make the request, if robots.txt allows it (packages robots and fetch). Visits run side by side.
//  3. Record: parse the body (package page), then store the result, the links and any news in one transaction.
//
// One goroutine does steps 1 and 3, so a worker needs one connection and little memory.
// A redirect, a retry and a robots.txt each go round the loop again, so every request is polite.
package crawl
