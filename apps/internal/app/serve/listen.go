package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/http/gateway"
)

// On its way out, the process gives the requests that it has begun this long.
const drainTimeout = 10 * time.Second

// listen serves the gateway until ctx ends. If it cannot go on, it calls fail.
func (s *server) listen(ctx context.Context, address string, fail context.CancelCauseFunc) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--listen: %w; give a free port, as in 127.0.0.1:8080", err)
	}
	log := s.LogFor("gateway")
	log.Info("listening", "address", listener.Addr().String())
	httpServer := gateway.Server(s.Gateway(s.InProcess(s.queues)), log)
	s.running.Go(func() {
		if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			fail(fmt.Errorf("%w: %w", errGatewayStopped, err))
		}
	})
	s.running.Go(func() {
		<-ctx.Done()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
		defer cancel()
		if httpServer.Shutdown(ctx) != nil {
			_ = httpServer.Close() // whoever is cut off gets no 200, and so tries again
		}
	})
	return nil
}

var errGatewayStopped = errors.New("the gateway stopped")
