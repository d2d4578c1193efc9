package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/redis/go-redis/v9"
)

// startRedis gives the site a Redis of its own, and a frequency cap.
func (s *site) startRedis(ctx context.Context) (stop func(), err error) {
	program, err := exec.LookPath("redis-server")
	if err != nil {
		program = ".tools/redis-server/bin/redis-server"
	}
	socket := filepath.Join(s.dir, "redis")
	cmd := exec.CommandContext(ctx, program, "--port", "0", "--unixsocket", socket, "--dir", s.dir, "--save", "")
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("-cap needs redis-server; install it, or run scripts/with-servers.sh true: %w", err)
	}
	s.redis = redis.NewClient(&redis.Options{Network: "unix", Addr: socket, ReadTimeout: time.Minute})
	stop = func() { _, _, _ = s.redis.Close(), cmd.Process.Kill(), cmd.Wait() }
	err = await(ctx, "Redis to start", func() (bool, error) {
		_, err := os.Stat(socket)
		return err == nil, nil
	})
	if err != nil {
		stop()
		return nil, err
	}
	s.Settings = append(s.Settings, "DRUMBEAT_REDIS_URL=unix://"+socket, "DRUMBEAT_FREQUENCY_CAP=3/24h")
	return stop, nil
}

// redisCost is NaN without a Redis.
type redisCost struct{ cpuSeconds, bytes float64 }

func (s *site) redisTotals(ctx context.Context) (redisCost, error) {
	if s.redis == nil {
		return redisCost{math.NaN(), math.NaN()}, nil
	}
	info := s.redis.InfoMap(ctx)
	user, badUser := parseNumber(info.Item("CPU", "used_cpu_user"))
	system, badSystem := parseNumber(info.Item("CPU", "used_cpu_sys"))
	bytes, badBytes := parseNumber(info.Item("Memory", "used_memory"))
	return redisCost{user + system, bytes}, errors.Join(info.Err(), badUser, badSystem, badBytes)
}

// checkCounted checks that the cap, if there is one, has a key for everyone who was mailed.
func (s *site) checkCounted(ctx context.Context, people int) error {
	if s.redis == nil {
		return nil
	}
	keys, err := s.redis.DBSize(ctx).Result()
	if err == nil && keys != int64(people) {
		err = fmt.Errorf("%d people were mailed, but the frequency cap has %d keys", people, keys)
	}
	return err
}
