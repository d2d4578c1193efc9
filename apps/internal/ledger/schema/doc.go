// Package schema makes and checks the drumbeat schema.
//
// To learn the schema, read schema.sql, which shows it as it is today. To change it, add a file to
// migrations and run make generate. A released migration is never edited, and since migrations
// run before the new code, the last release must keep sending safely after each one.
package schema
