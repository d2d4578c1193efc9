// Package consent keeps who must not be sent what: the addresses that are suppressed, and the
// choices that people make through the links in their mail.
//
// The [Store] holds both by pseudonym, so they outlive a person who is forgotten. Before each call
// to a provider, [Store.Refusals] says who must be skipped.
//
// [Links.For] gives a run a [Linker], which gives each recipient an unsubscribe link. When one is
// opened, [Links.Read] turns it back into a [Link], and [Store.Choose] stores the [Choice].
package consent
