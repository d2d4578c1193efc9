// Package console shows sends to people who have signed in, and lets operators steer them. It also serves /metrics.
//
// [Console.Mount] adds the table of routes, to which each area gives its own with the permission that they need. Each request
// becomes a visit, whose origin, session, role and CSRF token are checked before its route is called. A GET fills in a template
// from pages/, which defines "title" and "main", and may define "styles" and "scripts" to take its area's own.
// A POST makes one change, and redirects. A limits.Refusal is shown to the person, and any other error is logged.
//
// Every page is directly under /console/ and every link is relative, so a proxy may put a path in front.
package console
