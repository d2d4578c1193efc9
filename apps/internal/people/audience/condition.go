package audience

import (
	"context"
	"fmt"
	"strings"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/postgres"
)

const syntaxError = "42601"

var namesContact = lazyregexp.New(`(?i)\bcontact\b`)

// checkCondition has the server parse only_if both bare and in brackets, which only one
// whole expression survives. It returns the second form, in which the row is also called contact.
func (v *view) checkCondition(ctx context.Context, condition string) (string, error) {
	if strings.TrimSpace(condition) == "" {
		return "", nil
	}
	const refused = "only_if must be one condition on a row of %s, such as: plan = 'free'. It is refused"
	condition = trimStatement(condition)
	bracketed := "(" + condition + "\n)"
	err := v.parse(ctx, "SELECT FROM "+v.Contacts+" WHERE "+condition)
	if err != nil && postgres.Code(err) != syntaxError && namesContact.MatchString(condition) {
		// An alias in place of this would hide the view's own name.
		err, bracketed = nil, fmt.Sprintf("(SELECT %s FROM (SELECT %s.*) contact)", bracketed, v.Contacts)
	}
	if err == nil {
		err = v.parse(ctx, "SELECT FROM "+v.Contacts+" WHERE "+bracketed)
	}
	return bracketed, blame(err, fmt.Sprintf(refused, v.Contacts))
}

var equation = lazyregexp.New(`(?i)([\w.]+)\s*=\s*([\w.]+)`)

// IgnoresContact reports whether an only_if would stand without any contact, or has
// a subquery with o.user_id = user_id, in which both names are the subquery's own column.
func (s *Source) IgnoresContact(ctx context.Context, condition string) bool {
	for _, sides := range equation.FindAllStringSubmatch(strings.ToLower(condition), -1) {
		bare, qualified := sides[1], sides[2]
		if strings.Contains(bare, ".") {
			bare, qualified = qualified, bare
		}
		if table, same := strings.CutSuffix(qualified, "."+bare); same && table != "contact" && !strings.HasSuffix(strings.ToLower(s.Contacts), table) {
			return true
		}
	}
	return strings.TrimSpace(condition) != "" && s.parse(ctx, "SELECT WHERE ("+trimStatement(condition)+"\n)") == nil
}

func (s *Source) parse(ctx context.Context, sql string) error {
	conn, err := s.Pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	ctx, cancel := postgres.WithDeadline(ctx)
	defer cancel()
	description, err := conn.Conn().PgConn().Prepare(ctx, "", sql, nil)
	if err == nil && len(description.ParamOIDs) > 0 {
		return Fault("only_if has a parameter such as $1; write the value in its place")
	}
	return err
}
