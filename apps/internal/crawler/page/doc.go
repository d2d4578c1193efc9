// Package page reads what a fetched body says: its title, its summary and its links.
//
// [Limit] says how much of a body is worth fetching. [Parse] tells the format from the first bytes, streams the
// body through that format's parser, and returns a [Document]. [Document.Obey] then adds the X-Robots-Tag headers.
//
// A new format is a file with its parser, a case in parse, and its media types in Limit.
package page
