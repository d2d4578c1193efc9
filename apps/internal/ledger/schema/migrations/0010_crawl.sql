-- What users write: the sites, feeds and sitemaps that digests are made from.
CREATE TABLE drumbeat.sources (
    name         text PRIMARY KEY,
    url          text NOT NULL,
    only_pattern text,
    skip_pattern text,
    check_every  interval NOT NULL DEFAULT '15 minutes',
    max_pages    integer NOT NULL DEFAULT 1000,
    max_depth    integer NOT NULL DEFAULT 5,
    enabled      boolean NOT NULL DEFAULT true,

    CONSTRAINT "name must be one line of 1 to 200 characters"
        CHECK (btrim(name) <> '' AND length(name) <= 200 AND name !~ '[\x01-\x1f\x7f]'),
    CONSTRAINT "url must start with https:// or http://" CHECK (url ~* '^\s*https?://[^\s/]'),
    CONSTRAINT "url must be at most 2048 characters" CHECK (length(url) <= 2048),
    -- Matching refuses a malformed one now, and not when a digest is due.
    CONSTRAINT "only_pattern and skip_pattern must be 1 to 500 characters"
        CHECK (CASE WHEN length(only_pattern) NOT BETWEEN 1 AND 500 OR length(skip_pattern) NOT BETWEEN 1 AND 500 THEN false
            ELSE num_nulls('' ~ only_pattern, '' ~ skip_pattern) >= 0 END),
    CONSTRAINT "check_every must be from 1 second to 7 days" CHECK (check_every BETWEEN '1 second' AND '7 days'),
    CONSTRAINT "max_pages must be from 1 to 100,000" CHECK (max_pages BETWEEN 1 AND 100000),
    CONSTRAINT "max_depth must be from 1 to 1000" CHECK (max_depth BETWEEN 1 AND 1000)
);

-- The pages that have appeared in a source since its baseline. Users may edit and delete them.
CREATE TABLE drumbeat.news (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source   text NOT NULL REFERENCES drumbeat.sources ON DELETE CASCADE ON UPDATE CASCADE,
    url      text NOT NULL,
    title    text NOT NULL DEFAULT '',
    summary  text NOT NULL DEFAULT '',
    found_at timestamptz NOT NULL DEFAULT now(),
    -- The rest is for a feed's entry: the keys that it is known by, and a hash of what the feed last said of it.
    names        uuid[],
    as_listed    text,
    published_at timestamptz,
    -- It has left the feed before older entries have.
    withdrawn    boolean NOT NULL DEFAULT false,

    CONSTRAINT "url must start with https:// or http://" CHECK (url ~* '^https?://[^\s/]\S*$'),
    CONSTRAINT "url, title and summary must be at most 2048 characters" CHECK (greatest(length(url), length(title), length(summary)) <= 2048)
);
CREATE INDEX news_by_source ON drumbeat.news (source, found_at);

-- Hashes of every URL, feed ID and content that is no longer news. They outlive the source's crawl and its rows of news.
CREATE TABLE drumbeat.known (
    source text NOT NULL REFERENCES drumbeat.sources ON DELETE CASCADE ON UPDATE CASCADE,
    key    uuid NOT NULL,
    PRIMARY KEY (key, source)
);

-- The turn at a host is here so that it binds every process.
CREATE TABLE drumbeat.hosts (
    name        text PRIMARY KEY,
    -- When the next request may start. During a request, when that counts as lost.
    ready_at    timestamptz NOT NULL DEFAULT 'epoch',
    -- Counts turns, so that a worker which has lost its own records nothing.
    turn        bigint NOT NULL DEFAULT 0,
    -- As its robots.txt last asked.
    crawl_delay interval NOT NULL DEFAULT '0',
    -- Its last answer was a 5xx that asked for the wait.
    down        boolean NOT NULL DEFAULT false
) WITH (fillfactor = 50);

CREATE TABLE drumbeat.robots (
    origin   text PRIMARY KEY,
    asked_at timestamptz NOT NULL,
    -- The last copy that could be read; empty when the site has none.
    body     bytea,
    -- Why the last request gave no copy, and the outcome of pages that then have none to go by.
    failure  text,
    outcome  text
);

CREATE TABLE drumbeat.crawls (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    purpose     text NOT NULL CHECK (purpose IN ('pages', 'source', 'links')),
    -- What it was made from. The same again finds this crawl.
    key         text NOT NULL,
    source      text UNIQUE REFERENCES drumbeat.sources ON DELETE CASCADE ON UPDATE CASCADE,
    -- Worked on by serve and the Lambda, and not by a command.
    background  boolean NOT NULL,
    scope       text[] NOT NULL,
    max_pages   integer NOT NULL,
    max_depth   integer NOT NULL,
    admitted    integer NOT NULL DEFAULT 0,
    visited     bigint NOT NULL DEFAULT 0,
    -- Links were left out because of that limit.
    over_pages  boolean NOT NULL DEFAULT false,
    over_depth  boolean NOT NULL DEFAULT false,
    -- These three are of its latest round. It has been worked on once a turn has been recorded.
    began_at    timestamptz NOT NULL,
    worked_at   timestamptz NOT NULL,
    finished_at timestamptz,
    baseline_at timestamptz,
    -- A source's URL has been a feed or a sitemap.
    is_list     boolean NOT NULL DEFAULT false,
    -- A page of a source's baseline could not be read.
    has_gaps    boolean NOT NULL DEFAULT false,
    -- The date of the oldest entry in a feed's baseline.
    oldest_entry timestamptz,
    -- Why a source's URL cannot be read.
    trouble     text
) WITH (fillfactor = 50);
CREATE UNIQUE INDEX crawls_by_key ON drumbeat.crawls (key) WHERE source IS NULL;

-- The hosts at which a crawl has pages waiting.
CREATE TABLE drumbeat.host_queues (
    crawl_id bigint NOT NULL REFERENCES drumbeat.crawls ON DELETE CASCADE,
    host     text NOT NULL,
    PRIMARY KEY (crawl_id, host)
);

-- The frontier, and the table of seen URLs.
CREATE TABLE drumbeat.pages (
    -- A hash of the crawl's ID and the URL.
    key           uuid PRIMARY KEY,
    id            bigint GENERATED ALWAYS AS IDENTITY,
    crawl_id      bigint NOT NULL REFERENCES drumbeat.crawls ON DELETE CASCADE,
    -- 0 while it waits, and then its place in the order of visits.
    place         bigint NOT NULL DEFAULT 0,
    priority      smallint NOT NULL,
    depth         smallint NOT NULL,
    -- Redirects and sitemap indexes on the way here, and redirects that it is itself being followed through.
    hops          smallint NOT NULL,
    detours       smallint NOT NULL DEFAULT 0,
    -- Turns that ended in passing trouble, and turns in a row that were never heard of.
    attempts      smallint NOT NULL DEFAULT 0,
    claims        smallint NOT NULL DEFAULT 0,
    status        smallint NOT NULL DEFAULT 0,
    url           text NOT NULL,
    -- Where those have led so far. The host and the origin are then of that URL.
    via           text NOT NULL DEFAULT '',
    -- One of them was not permanent.
    for_now       boolean NOT NULL DEFAULT false,
    host          text NOT NULL,
    -- Whose robots.txt governs it or, with the role robots, whose it is.
    origin        text NOT NULL,
    role          text NOT NULL,
    age           text NOT NULL,
    -- A hash of the kind of calendar page that it is.
    shape         uuid,
    -- Why it is not to be fetched.
    trap          text NOT NULL,
    outcome       text NOT NULL DEFAULT '',
    reason        text NOT NULL DEFAULT '',
    location      text NOT NULL DEFAULT '',
    location_key  uuid,
    -- These five are only on the first page that had its content.
    content_hash  uuid,
    title         text NOT NULL DEFAULT '',
    summary       text NOT NULL DEFAULT '',
    etag          text NOT NULL DEFAULT '',
    last_modified text NOT NULL DEFAULT '',
    revisit       interval NOT NULL DEFAULT '0',
    revisit_at    timestamptz
);
-- One index serves the queue and the list of visits, so that stale statistics cannot choose the wrong one.
CREATE INDEX pages_in_order ON drumbeat.pages (crawl_id, place, host, priority, depth, id);
CREATE UNIQUE INDEX pages_by_content ON drumbeat.pages (content_hash) WHERE content_hash IS NOT NULL;
CREATE INDEX pages_by_shape ON drumbeat.pages (shape) WHERE shape IS NOT NULL;
CREATE INDEX pages_to_revisit ON drumbeat.pages (revisit_at) WHERE revisit_at IS NOT NULL;

CREATE VIEW drumbeat.source_status AS
SELECT s.name AS source, c.baseline_at, c.worked_at AS crawled_at,
       (SELECT count(*) FROM drumbeat.pages WHERE crawl_id = c.id AND place = 0) AS waiting,
       (SELECT count(*) FROM drumbeat.news WHERE source = s.name) AS news,
       CASE WHEN c.trouble IS NOT NULL THEN c.trouble
            WHEN c.over_pages THEN 'it has more pages than max_pages'
            WHEN c.over_depth THEN 'it has pages beyond max_depth' END AS detail
FROM drumbeat.sources s LEFT JOIN drumbeat.crawls c ON c.source = s.name;

ALTER TABLE drumbeat.campaigns
    ADD source            text CONSTRAINT "source must name a row of drumbeat.sources" REFERENCES drumbeat.sources ON UPDATE CASCADE,
    ADD needs_approval    boolean NOT NULL DEFAULT false,
    ADD check_links       boolean NOT NULL DEFAULT false,
    ADD check_links_every interval NOT NULL DEFAULT '30 minutes',

    ADD CONSTRAINT "needs_approval is for a campaign with a source" CHECK (NOT needs_approval OR source IS NOT NULL),
    ADD CONSTRAINT "source cannot go with provider_template" CHECK (source IS NULL OR provider_template IS NULL),
    ADD CONSTRAINT "check_links_every must be from 1 second to 1 year" CHECK (check_links_every BETWEEN '1 second' AND '1 year');

ALTER TABLE drumbeat.runs
    -- What the crawler must do before the run may go on, and since when it has been asked to.
    ADD awaits           text CHECK (awaits IN ('source', 'links')),
    ADD awaits_since     timestamptz,
    ADD links_checked_at timestamptz NOT NULL DEFAULT 'epoch';

CREATE TABLE drumbeat.digest_pages (
    news_id bigint NOT NULL REFERENCES drumbeat.news ON DELETE CASCADE,
    run_id  bigint NOT NULL REFERENCES drumbeat.runs ON DELETE CASCADE,
    PRIMARY KEY (news_id, run_id)
);
CREATE INDEX digest_pages_by_run ON drumbeat.digest_pages (run_id);

-- A role that may write the ledger is one that Drumbeat runs as, and it now needs these too.
DO $$
DECLARE
    writer regrole;
BEGIN
    FOR writer IN SELECT DISTINCT grantee FROM pg_class, aclexplode(relacl)
        WHERE oid = 'drumbeat.batches'::regclass AND privilege_type = 'UPDATE' AND grantee NOT IN (0, relowner)
    LOOP
        EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON drumbeat.sources, drumbeat.news, drumbeat.known, drumbeat.hosts, drumbeat.robots,
            drumbeat.crawls, drumbeat.host_queues, drumbeat.pages, drumbeat.digest_pages, drumbeat.source_status TO %s', writer);
    END LOOP;
END $$;
