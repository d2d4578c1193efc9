// Package page reads what a fetched body says: its title, its summary and its links.
//
// [Limit] says how much of a body is worth fetching. [Parse] streams it through the first entry of the parsers
// table that recognises it, and returns a [Document]. [Document.Obey] then adds the X-Robots-Tag headers.
//
// A new content type is a file with one more parser, and its line in that table.
package page
