package config

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	prefix = "DRUMBEAT_"
	day    = 24 * time.Hour
)

// Invalid names the setting that err is about.
func Invalid(name string, err error) error { return fmt.Errorf("%s%s: %w", prefix, name, err) }

// Missing says what to put in a required setting.
func Missing(name, what string) error {
	return fmt.Errorf("%s%s is not set; set it to %s", prefix, name, what)
}

// environment collects problems as it is read, so that one start-up shows them all.
type environment struct {
	values     map[string]string
	read       map[string]bool
	readSecret func(arn string) (string, error)
	secrets    []string
	problems   []error
}

func newEnvironment(environ []string, readSecret func(arn string) (string, error)) *environment {
	env := &environment{values: map[string]string{}, read: map[string]bool{}, readSecret: readSecret}
	for _, entry := range environ {
		key, value, _ := strings.Cut(entry, "=")
		if name, ours := strings.CutPrefix(key, prefix); ours {
			env.values[name] = strings.TrimSpace(value)
		}
	}
	return env
}

func (e *environment) lookup(name string) string {
	e.read[name] = true
	return e.values[name]
}

func (e *environment) refuse(name, format string, args ...any) {
	e.problems = append(e.problems, Invalid(name, fmt.Errorf(format, args...)))
}

func (e *environment) text(name, fallback string, want form) string {
	value := e.lookup(name)
	if value == "" {
		return fallback
	}
	if !want.fits(value) {
		e.refuse(name, "%q is not %s", value, want.description)
	}
	return value
}

func (e *environment) secret(name string, want form) string {
	value := e.lookup(name)
	if secretARN.fits(value) {
		stored, err := e.readSecret(value)
		if stored = strings.TrimSpace(stored); err != nil {
			e.refuse(name, "cannot read the secret %s: %w", value, err)
		} else if stored == "" || strings.HasPrefix(stored, "{") {
			e.refuse(name, "the secret %s must hold the value itself as plain text, not JSON or nothing", value)
			stored = ""
		}
		value = stored
	}
	if value == "" {
		return ""
	}
	e.secrets = append(e.secrets, value)
	if parsed, err := url.Parse(value); err == nil {
		if password, ok := parsed.User.Password(); ok {
			e.secrets = append(e.secrets, password)
		}
	}
	if !want.fits(value) {
		e.refuse(name, "the value is not %s", want.description)
	}
	return value
}

func (e *environment) number(name string, fallback, least, most int) int {
	value := e.lookup(name)
	if value == "" {
		return fallback
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < least || n > most {
		e.refuse(name, "%q is not a whole number from %d to %d", value, least, most)
	}
	return n
}

func (e *environment) duration(name string, fallback, least, most time.Duration) time.Duration {
	value := e.lookup(name)
	if value == "" {
		return fallback
	}
	d, err := time.ParseDuration(value)
	if err != nil || d < least || d > most {
		e.refuse(name, "%q is not a duration from %v to %v; write it with a unit, such as 90s or 3m", value, least, most)
	}
	return d
}

// retention also takes days, such as 90d, and off.
func (e *environment) retention(name string, fallback time.Duration) time.Duration {
	value := e.lookup(name)
	switch value {
	case "":
		return fallback
	case "off":
		return 0
	}
	d, err := time.ParseDuration(value)
	if count, inDays := strings.CutSuffix(value, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		d = time.Duration(days) * day
	}
	if err != nil || d <= 0 {
		e.refuse(name, "%q is not a time such as 90d or 48h, or off", value)
	}
	return d
}

func (e *environment) unread() []string {
	var names []string
	for name := range e.values {
		if !e.read[name] && !strings.HasPrefix(name, "TEST_") && !strings.HasPrefix(name, "DEMO_") {
			names = append(names, prefix+name)
		}
	}
	slices.Sort(names)
	return names
}
