package main

import (
	"context"
	"strings"
	"time"
)

// push is one that the sandbox accepted.
type push struct {
	Service, To string
	Time        time.Time
}

// withPushSandbox leads APNs and FCM to a new sandbox, calls do, and returns the pushes that arrived, newest first.
func (s *site) withPushSandbox(ctx context.Context, do func() error) (pushes []push, err error) {
	// Twilio's settings follow those for push.
	box, err := s.StartSandbox(ctx, s.sandbox, "DRUMBEAT_TWILIO_URL", "--channels", "--latency", s.latency.String())
	if err != nil {
		return nil, err
	}
	defer box.Stop()
	for _, setting := range box.Settings {
		if strings.HasPrefix(setting, "DRUMBEAT_APNS_") || strings.HasPrefix(setting, "DRUMBEAT_FCM_") {
			s.Settings = append(s.Settings, setting)
		}
	}
	if err := do(); err != nil {
		return nil, err
	}
	err = box.Get(ctx, "/api/notes?limit=2000000000", &pushes)
	return pushes, err
}
