package page

// sitemapParser reads the two XML forms of sitemaps.org.
var sitemapParser = parser{
	limit:      listLimit,
	recognises: func(o preview) bool { return o.root == "urlset" || o.root == "sitemapindex" },
	parse:      parseSitemap,
}

func parseSitemap(s *source) (*Document, error) {
	x := newXMLReader(s)
	root, err := x.root()
	if err != nil {
		return nil, err
	}
	b, member := newBuilder(Sitemap), "url"
	if root.Name.Local == "sitemapindex" {
		b.Kind, member = SitemapIndex, "sitemap"
	}
	readMember := func(e *element) error {
		if e.ownName() != "loc" {
			return x.skip(e)
		}
		ref, err := x.text(e)
		b.add(e.resolve(ref), nil)
		return err
	}
	err = x.children(root, func(e *element) error {
		if e.Name.Local != member {
			return x.skip(e)
		}
		return x.children(e, readMember)
	})
	if err != nil {
		return nil, err
	}
	return b.finish(), nil
}
