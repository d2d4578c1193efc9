package postgres

import (
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

// Constraint returns the name of the constraint that err breaks, or "". Those on users' tables are sentences.
func Constraint(err error) string {
	if serverError, ok := errors.AsType[*pgconn.PgError](err); ok {
		return serverError.ConstraintName
	}
	return ""
}
