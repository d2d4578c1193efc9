package config

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"regexp"
	"strings"
)

// keyFile reads a secret that is a whole file, as it is or in base64. tidy returns its proper form, or nothing if it has none.
func (e *environment) keyFile(name string, tidy func(string) string, description string) string {
	value := e.lookup(name)
	if value == "" {
		return ""
	}
	if secretARN.fits(value) {
		stored, err := e.readSecret(value)
		if err != nil {
			e.refuse(name, "cannot read the secret %s: %w", value, err)
			return ""
		}
		value = stored
	}
	text := strings.Trim(value, " \t\r\n\"'\uFEFF") // an env file may leave its quotes on
	if decoded, err := base64.StdEncoding.DecodeString(strings.ReplaceAll(text, " ", "")); err == nil {
		text = strings.TrimPrefix(string(decoded), "\uFEFF")
	}
	if text = tidy(text); text == "" {
		e.refuse(name, "the value is not %s; give the text itself or its base64, not the file's name", description)
	}
	e.secrets = append(e.secrets, value, text)
	return text
}

var pemBlock = regexp.MustCompile(`-----BEGIN ((?:EC )?PRIVATE KEY)-----([^-]+)-----END `)

// asPEM mends line breaks that have become \n or spaces.
func asPEM(text string) string {
	match := pemBlock.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	key, err := base64.StdEncoding.DecodeString(strings.NewReplacer(`\n`, "", `\r`, "", " ", "", "\t", "").Replace(match[2]))
	if err != nil {
		return ""
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: match[1], Bytes: key}))
}

func asServiceAccount(text string) string {
	var account struct {
		Key string `json:"private_key"`
	}
	if json.Unmarshal([]byte(text), &account) != nil || account.Key == "" {
		return ""
	}
	return text
}
