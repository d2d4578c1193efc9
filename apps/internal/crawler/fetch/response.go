package fetch

import (
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	longestValidator  = 256
	longestRetryAfter = 24 * time.Hour
)

// The names of RFC 6838, 4.2, before any parameter or second value.
var mediaTypeStart = regexp.MustCompile(`^[\w!#$&^.+-]{1,127}/[\w!#$&^.+-]{1,127}`)

// Response is what came of a Request. After a failure in the body, it has both a Status and a Failure.
type Response struct {
	// Status is 0 without an answer.
	Status int
	// Location is as the server sent it, and may be any bytes.
	Location string
	// ContentType is the whole header. MediaType is its type in lower case, or "".
	ContentType, MediaType string
	// ETag and LastModified are "" if they are long or not printable ASCII.
	ETag, LastModified string
	// RobotsTag has the values of X-Robots-Tag.
	RobotsTag []string
	// RetryAfter is 0 if the server named no time, and at most 24 hours.
	RetryAfter time.Duration
	// Body is nil unless it was read.
	Body    *Body
	Failure *Failure
}

func readHeader(answer *http.Response, now time.Time) Response {
	header := answer.Header
	response := Response{
		Status:       answer.StatusCode,
		Location:     header.Get("Location"),
		ContentType:  strings.ToValidUTF8(header.Get("Content-Type"), "\uFFFD"),
		MediaType:    strings.ToLower(mediaTypeStart.FindString(header.Get("Content-Type"))),
		ETag:         validator(header.Get("ETag")),
		LastModified: validator(header.Get("Last-Modified")),
		RetryAfter:   retryAfter(header.Get("Retry-After"), now),
	}
	for _, tag := range header.Values("X-Robots-Tag") {
		response.RobotsTag = append(response.RobotsTag, strings.ToValidUTF8(tag, "\uFFFD"))
	}
	return response
}

// validator returns value if it is fit to store and to send back, or else "".
func validator(value string) string {
	if len(value) > longestValidator || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
		return ""
	}
	return value
}

// retryAfter reads seconds or a date (RFC 9110, 10.2.3).
func retryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longestRetryAfter)
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), longestRetryAfter)
	}
	return 0
}
