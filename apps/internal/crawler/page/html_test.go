package page

import "testing"

func TestAPageGivesTheLinksToFollow(t *testing.T) {
	for body, want := range map[string]string{
		`<A HREF=/a>x</A><area href="b"><iframe src=c></iframe><frame src=d><a href="/a"><a><a href="">`:      "/a b c d",
		`<link rel=next href=2><link rel="PREV" href=0><link rel=stylesheet href=s><img src=i>`:               "2 0",
		`<a rel="ugc NoFollow" href=a><a rel=nofollow href=b><a rel=noopener href=b>`:                         "b",
		`<meta http-equiv=Refresh content="0; URL='/a'"><meta http-equiv=refresh content="5,b">`:              "/a b",
		`<meta http-equiv=refresh content="30"><meta name=refresh content="0;url=a">`:                         "",
		`<!-- <a href=a> --><script>"<a href=b>"</script><template><a href=c></template><textarea><a href=d>`: "",
		`<noscript><a href=a></a></noscript><script src="s"/><a href=b href=c>`:                               "a b",
		"<a href=' /a\n/b?x=1&amp;y=2&copy=3#f '><a href='c\x01d'>":                                           "/a/b?x=1&y=2&copy=3#f",
	} {
		if got := linksOf(mustParse(t, body, "text/html")); got != want {
			t.Errorf("%s gives %q, want %q", body, got, want)
		}
	}
	got := mustParse(t, `<base target=x><base href=/b/><base href=/c/><link rel=canonical href="../p"><link rel=canonical href=q>`, "text/html")
	if got.Base != "/b/" || got.Canonical != "../p" || len(got.Links) != 0 {
		t.Errorf("base and canonical: %+v", got)
	}
}

func TestAPageGivesItsBestTitleAndSummary(t *testing.T) {
	const story = "The council voted on Tuesday to mend the old bridge."
	for _, c := range []struct{ body, title, summary string }{
		{`<title>T</title><meta property=og:title content="O &amp; G"><h1>H</h1>`, "O & G", ""},
		{`<meta property=og:title content=" "><title> a <b> &lt; c</title><title>2</title>`, "a <b> < c", ""},
		{`<svg><title>Icon</title></svg><header><h1>A<br><i>b</i>c<script>x</script></h1>no</header><h1>2</h1>`, "A bc", ""},
		{`<title></title><h1><img></h1><h1>Open<p>` + story, "Open", story},
		{`<meta property=og:description content=O><meta name=Description content=D><p>` + story, "", "D"},
		{`<meta property=og:description content=O><p>` + story, "", "O"},
		{`<nav><nav></nav><p>1` + story + `</nav><header><p>2` + story + `</header><aside><p>3` + story + `</aside><footer><p>4` + story +
			`</footer><noscript><p>5` + story + `</p></noscript><p>1 May<p><a href=x>6` + story + `</a> ><p>` + story + `<div>no</div><p>7` + story, "", story},
		{`<p> </p><p>Short <a href=x>one</a><style>p{}</style>.</p><p>Two</p>`, "", "Short one."},
		{`<p><a name=top></a><a name=open>` + story + `</p>`, "", story},
	} {
		if got := mustParse(t, c.body, "text/html"); got.Title != c.title || got.Summary != c.summary {
			t.Errorf("%s gives %q and %q, want %q and %q", c.body, got.Title, got.Summary, c.title, c.summary)
		}
	}
}

func TestRobotsDirectivesCountWhenAddressedToUs(t *testing.T) {
	for _, c := range []struct {
		body              string
		headers           []string
		noIndex, noFollow bool
	}{
		{body: `<meta name=ROBOTS content="NoIndex,follow">`, noIndex: true},
		{body: `<meta name=drumbeat content="noindex nofollow"><meta name=robots content=all>`, noIndex: true, noFollow: true},
		{body: `<meta name=robots content=none>`, noIndex: true, noFollow: true},
		{body: `<meta name=otherbot content=none><meta name=robots content="max-image-preview: none">`},
		{body: `<meta name=robots content=noindex>`, headers: []string{"nofollow"}, noIndex: true, noFollow: true},
		{headers: []string{"otherbot: noindex, nofollow"}},
		{headers: []string{"otherbot: noindex", "nofollow"}, noFollow: true},
		{headers: []string{"otherbot: nofollow, Drumbeat: noindex"}, noIndex: true},
		{headers: []string{"max-snippet: 20, unavailable_after: Friday, 25-Jun-27 15:00:00 PST, noindex"}, noIndex: true},
	} {
		got := mustParse(t, c.body, "text/html")
		for _, header := range c.headers {
			got.Obey(header)
		}
		if got.NoIndex != c.noIndex || got.NoFollow != c.noFollow {
			t.Errorf("%s %q: noindex %v, nofollow %v", c.body, c.headers, got.NoIndex, got.NoFollow)
		}
	}
}
