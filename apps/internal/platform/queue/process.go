package queue

import (
	"context"
	"errors"
	"time"
)

const settleTimeout = 10 * time.Second

// Process runs h on a delivery from q, then deletes or delays the message as
// Handler describes. It returns the handler's error, joined with the queue's if
// that fails too.
func Process(ctx context.Context, q Queue, d Delivery, h Handler) error {
	handlerErr := h(ctx, d)

	ctx, cancel := settleContext(ctx)
	defer cancel()
	if handlerErr == nil {
		return q.Delete(ctx, d.Receipt)
	}
	if after, ok := RetryDelay(handlerErr); ok {
		if err := q.Delay(ctx, d.Receipt, after); err != nil {
			return errors.Join(handlerErr, err)
		}
	}
	return handlerErr
}

// settleContext outlives ctx, so that work finished during a shutdown is still acknowledged.
func settleContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
}
