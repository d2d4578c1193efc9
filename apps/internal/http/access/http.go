package access

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/limits"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

// Require lets a request through if its Basic auth is a key that has one of the roles and is within its rate.
func (k *Keys) Require(do limits.Endpoint, otherwise string, roles ...Role) limits.Endpoint {
	return func(w http.ResponseWriter, r *http.Request, body []byte) error {
		key, err := k.basicKey(w, r)
		if err != nil {
			return err
		}
		if !slices.Contains(roles, key.Role) {
			return limits.Refusal{Status: http.StatusForbidden, Why: otherwise}
		}
		limit, err := pace.Parse(key.Rate)
		if err != nil {
			return err
		}
		if wait, err := k.Take(r.Context(), key.ID, limit); err != nil {
			return err
		} else if wait > 0 {
			return TooMany(w, wait, fmt.Sprintf("this is over the limit of %s; wait as long as Retry-After says", limit))
		}
		return do(w, r, body)
	}
}

// TooMany refuses a request that is over a rate limit.
func TooMany(w http.ResponseWriter, wait time.Duration, why string) limits.Refusal {
	w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	return limits.Refusal{Status: http.StatusTooManyRequests, Why: why}
}

func (k *Keys) basicKey(w http.ResponseWriter, r *http.Request) (Key, error) {
	id, secret, given := r.BasicAuth()
	key, err := k.Verify(r.Context(), id, secret)
	if errors.Is(err, ErrNoSuchKey) {
		w.Header().Set("WWW-Authenticate", `Basic realm="drumbeat"`)
		if !given {
			err = errors.New("give key:secret, from drumbeat keys create, as Basic auth")
		}
		return key, limits.Refusal{Status: http.StatusUnauthorized, Why: err.Error()}
	}
	return key, err
}
