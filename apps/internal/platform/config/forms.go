package config

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/lazyregexp"
)

// Form is a shape that a value must have, and the words for it in an error. The zero Form takes anything.
type Form struct {
	description string
	test        func(value string) bool
	// unquoted keeps a value of another form out of the error, since it may be a secret in the wrong place.
	unquoted bool
	// normalize returns a key file in its proper form, or nothing if it has none.
	normalize func(value string) string
}

// Fits reports whether a value has the form.
func (f Form) Fits(value string) bool { return f.test == nil || f.test(value) }

// Matching is the form of what a regular expression matches.
func Matching(description, pattern string) Form {
	return Form{description: description, test: lazyregexp.New(pattern).MatchString}
}

// OneOf is the form of a choice.
func OneOf(choices ...string) Form {
	return Form{description: "one of: " + strings.Join(choices, ", "), test: func(value string) bool { return slices.Contains(choices, value) }}
}

// KeyFile is the form of a secret that is a whole file, as it is or in base64.
// normalize returns the text in its proper form, or nothing if it has none.
func KeyFile(description string, normalize func(text string) string) Form {
	return Form{description: description + "; give the text itself or its base64, not the file's name", normalize: func(value string) string {
		text := strings.Trim(value, " \t\r\n\"'\uFEFF") // an env file may leave its quotes on
		if decoded, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(text, " ", "")); err == nil {
			text = strings.TrimPrefix(string(decoded), "\uFEFF")
		}
		return normalize(text)
	}}
}

// The forms that providers share with the core, or with each other.
var (
	Key      = Matching("a key: it has spaces or other stray characters", `^[!-~]+$`)
	TopicARN = Matching("the ARN of a standard SNS topic", `^arn:[a-z-]+:sns:[a-z0-9-]+:\d+:[\w-]+$`)
	HTTPURL  = Form{description: "a URL that starts with https:// or http://", test: func(value string) bool {
		parsed, err := url.Parse(value)
		return err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http") && parsed.Host != ""
	}}
	WebhookSecret = Form{description: "whsec_ followed by 24 to 64 bytes in base64", test: func(value string) bool {
		encoded, ok := strings.CutPrefix(value, "whsec_")
		key, err := base64.StdEncoding.DecodeString(encoded)
		return ok && err == nil && len(key) >= 24 && len(key) <= 64
	}}
)

const identifier = `([\pL_][\pL\d_$]*|"[^"\x00]+")`

var (
	anything       Form
	tableName      = Matching("the name of a table or view, such as drumbeat_contacts or crm.contacts", `^`+identifier+`(\.`+identifier+`)?$`)
	secretARN      = Form{description: "a Secrets Manager ARN", test: lazyregexp.New(`^arn:[a-z-]+:secretsmanager:`).MatchString, unquoted: true}
	deploymentName = Matching("a name of up to 64 letters, digits, dots and dashes, such as production", `^[\pL\d_.-]{1,64}$`)
	bucketName     = Matching("the name of an S3 bucket, without s3://", `^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)
	functionName   = Matching("the name or ARN of a Lambda function", `^(arn:[a-z-]+:lambda:[a-z0-9-]+:\d+:function:)?[\w-]{1,64}(:[\w$-]+)?$`)
	// It goes into a comment in the user agent.
	crawlContact = Matching("a URL or an email address of up to 200 characters, in ASCII and with no spaces or brackets", `^[!-'*-\[\]-~]{1,200}$`)
	// It goes into headers and HTML as it is, so it has nothing that either would escape.
	linkBase = Matching("the gateway's address, such as https://mail.example.com, in ASCII and with no query",
		`^https?://([A-Za-z0-9.-]{1,100}|\[[0-9A-Fa-f:]+\])(:\d{1,5})?(/[\w.~/-]{0,100})?$`)
	retention = Form{description: "a time such as 90d or 48h, or off", test: func(value string) bool { return value == "off" || parseRetention(value) > 0 }}
)

// parseRetention also takes days, and returns zero for what it cannot read.
func parseRetention(value string) time.Duration {
	count, inDays := strings.CutSuffix(value, "d")
	if days, err := strconv.ParseUint(count, 10, 16); inDays && err == nil {
		return time.Duration(days) * 24 * time.Hour
	}
	d, _ := time.ParseDuration(value)
	return d
}

// group declares the settings under one heading of the reference.
type group struct {
	lookup Lookup
	name   string
}

func (g group) text(name, fallback string, form Form, doc string) string {
	return g.lookup(Setting{Name: name, Default: fallback, Form: form, Group: g.name, Doc: doc})
}

func (g group) secret(name string, form Form, doc string) string {
	return g.lookup(Setting{Name: name, Form: form, Secret: true, Group: g.name, Doc: doc})
}

func (g group) flag(name, doc string) bool {
	return g.text(name, "false", OneOf("true", "false"), doc) == "true"
}

func (g group) number(name, fallback string, most int, doc string) int {
	form := Form{description: fmt.Sprintf("a whole number from 1 to %d", most), test: func(value string) bool {
		n, err := strconv.Atoi(value)
		return err == nil && n >= 1 && n <= most
	}}
	n, _ := strconv.Atoi(g.text(name, fallback, form, fmt.Sprintf("%s. Up to %d", doc, most))) // the form reports a bad one
	return n
}

func (g group) duration(name, fallback string, least, most time.Duration, doc string) time.Duration {
	form := Form{description: fmt.Sprintf("a duration from %v to %v; write it with a unit, such as 90s or 3m", least, most), test: func(value string) bool {
		d, err := time.ParseDuration(value)
		return err == nil && d >= least && d <= most
	}}
	d, _ := time.ParseDuration(g.text(name, fallback, form, fmt.Sprintf("%s. Up to `%v`", doc, most))) // the form reports a bad one
	return d
}
