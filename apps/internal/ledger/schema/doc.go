// Package schema shows the database's schema in schema.sql, and tests that upgrades keep it whole.
package schema
