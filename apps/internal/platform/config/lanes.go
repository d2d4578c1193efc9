package config

import "strings"

// Lane is how one channel sends.
type Lane struct {
	// Pace is as it was typed, in the setting that PaceName names.
	Pace, PaceName string
	Concurrency    int
	// The queues are for the Lambdas alone.
	QueueURL, InstantQueueURL string
}

func loadLanes(env *environment) map[string]Lane {
	lanes := map[string]Lane{}
	for _, channel := range []string{"email", "push", "sms", "webhook"} {
		name := strings.ToUpper(channel) + "_"
		own := strings.TrimPrefix(name, "EMAIL_")
		lanes[channel] = Lane{
			Pace: env.text(own+"PACE", "1000/5s", anything), PaceName: own + "PACE", Concurrency: env.number(own+"CONCURRENCY", 1, 1, 64),
			QueueURL: env.text(name+"QUEUE_URL", "", httpURL), InstantQueueURL: env.text("INSTANT_"+name+"QUEUE_URL", "", httpURL),
		}
	}
	return lanes
}

// Wants reports whether any of a channel's provider settings is there.
func (s Settings) Wants(channel string) bool {
	if channel == "email" {
		return s.Email.wanted()
	}
	return s.Channels.wanted(channel)
}

// RequireProvider reports the settings that sending on a channel needs and that are unset.
func (s Settings) RequireProvider(channel string) error {
	if channel == "email" {
		return s.Email.require()
	}
	return s.Channels.require(channel)
}
