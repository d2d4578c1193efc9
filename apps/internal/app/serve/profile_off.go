//go:build !profile

package serve

func startProfile() (stop func() error, err error) { return func() error { return nil }, nil }
