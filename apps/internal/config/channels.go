package config

import "errors"

// Channels is the settings of the providers of push, SMS and the webhook channel.
type Channels struct{}

func loadChannels(*environment) Channels { return Channels{} }

// wanted reports whether anything has been set that only sending on a channel would need.
func (Channels) wanted(string) bool { return false }

// require reports the settings that sending on a channel needs and that are unset.
func (Channels) require(channel string) error { return errors.New(channel + " has no provider") }
