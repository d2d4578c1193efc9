package config

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// form is a shape that a value must have, and the words for it in an error.
type form struct {
	description string
	fits        func(value string) bool
}

func matching(description, pattern string) form {
	return form{description, regexp.MustCompile(pattern).MatchString}
}

func oneOf(choices ...string) form {
	return form{"one of: " + strings.Join(choices, ", "), func(value string) bool { return slices.Contains(choices, value) }}
}

const identifier = `([\pL_][\pL\d_$]*|"[^"\x00]+")`

var (
	anything       = form{fits: func(string) bool { return true }}
	oneWord        = matching("a key: it has spaces or other stray characters", `^[!-~]+$`)
	tableName      = matching("the name of a table or view, such as drumbeat_contacts or crm.contacts", `^`+identifier+`(\.`+identifier+`)?$`)
	domainName     = matching("a domain, such as mg.example.com", `^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*$`)
	topicARN       = matching("the ARN of a standard SNS topic", `^arn:[a-z-]+:sns:[a-z0-9-]+:\d+:[\w-]+$`)
	secretARN      = matching("a Secrets Manager ARN", `^arn:[a-z-]+:secretsmanager:`)
	deploymentName = matching("a name of up to 64 letters, digits, dots and dashes, such as production", `^[\pL\d_.-]{1,64}$`)
	bucketName     = matching("the name of an S3 bucket, without s3://", `^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)
	// It goes into headers and HTML as it is, so it has nothing that either would escape.
	linkBase = matching("the gateway's address, such as https://mail.example.com, in ASCII and with no query",
		`^https?://([A-Za-z0-9.-]{1,100}|\[[0-9A-Fa-f:]+\])(:\d{1,5})?(/[\w.~/-]{0,100})?$`)

	httpURL = form{"a URL that starts with https:// or http://", func(value string) bool {
		parsed, err := url.Parse(value)
		return err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http") && parsed.Host != ""
	}}
	webhookSecret = form{"whsec_ followed by 24 to 64 bytes in base64", func(value string) bool {
		encoded, ok := strings.CutPrefix(value, "whsec_")
		key, err := base64.StdEncoding.DecodeString(encoded)
		return ok && err == nil && len(key) >= 24 && len(key) <= 64
	}}
)
