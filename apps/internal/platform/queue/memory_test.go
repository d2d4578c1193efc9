package queue_test

import (
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
)

// These cases are not in the shared suite, as they need a clock or a rule that moto lacks.

func (f *fixture) memory() *queue.Memory { return f.receivable.(*queue.Memory) }

func TestDeduplicationOutlivesDeleteByFiveMinutes(t *testing.T) {
	t.Parallel()
	q := openMemory(t, fifo)
	q.publish("email", "7:1")
	q.delete(q.expect("7:1"))

	q.wait(5*time.Minute - time.Nanosecond)
	q.publish("email", "7:1")
	q.expectNothing()

	q.wait(time.Nanosecond)
	q.publish("email", "7:1")
	q.expect("7:1")
}

func TestDelayIsExactUpToTwelveHours(t *testing.T) {
	t.Parallel()
	for asked, want := range map[time.Duration]time.Duration{
		50 * time.Millisecond: 50 * time.Millisecond,
		48 * time.Hour:        12 * time.Hour,
	} {
		q := openMemory(t, fifo)
		q.publish("email", "batch")
		q.delay(q.expect("batch"), asked)

		q.wait(want - time.Nanosecond)
		q.expectNothing()
		q.wait(time.Nanosecond)
		q.expect("batch")
	}
}

func TestStaleReceiptDoesNoHarm(t *testing.T) {
	t.Parallel()
	q := openMemory(t, fifo)
	q.publish("email", "first", "second")
	stale := q.expect("first")
	q.wait(fifo.visibility)
	latest := q.expect("first")

	q.delay(stale, 0)
	q.delete(stale)
	q.expectNothing()

	q.delete(latest)
	q.delete(latest)
	q.expect("second")
}

func TestDeadLetterNamesItsSourceAndFreesItsGroup(t *testing.T) {
	t.Parallel()
	q := openMemory(t, fifo)
	q.publish("email", "poison", "next")
	var last queue.Delivery
	for range maxReceives {
		last = q.expect("poison")
		q.wait(fifo.visibility)
	}
	arrival := q.deadLetters.memory().Ready()

	q.expect("next")
	q.delete(last)

	if !isClosed(arrival) {
		t.Error("the dead-letter queue woke no worker")
	}
	if got := q.deadLetters.expect("poison").Source; got != q.name {
		t.Errorf("the source is %q, want %q", got, q.name)
	}
	if got := q.memory().Len(); got != 1 {
		t.Errorf("the queue holds %d messages, want the one in flight", got)
	}
}

func TestMessageKeepsReturningWithoutADeadLetterQueue(t *testing.T) {
	t.Parallel()
	q := &fixture{t: t, receivable: queue.NewMemory(queue.MemoryOptions{MaxReceives: 1})}
	q.publish("", "stubborn")
	for range 3 {
		delivery := q.expect("stubborn")
		q.expectNothing()
		q.must(q.Delay(t.Context(), delivery.Receipt, 0))
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestReadyClosesOnlyWhenThereMayBeWork(t *testing.T) {
	t.Parallel()
	q := openMemory(t, fifo)
	var delivery queue.Delivery
	for _, step := range []struct {
		name  string
		do    func()
		wakes bool
	}{
		{"an empty receive", q.expectNothing, false},
		{"publish", func() { q.publish("email", "batch") }, true},
		{"receive", func() { delivery = q.expect("batch") }, false},
		{"delay", func() { q.delay(delivery, time.Minute) }, true},
		{"delete", func() { q.delete(delivery) }, true},
	} {
		ready := q.memory().Ready()
		step.do()
		if got := isClosed(ready); got != step.wakes {
			t.Errorf("after %s, Ready is closed: %t, want %t", step.name, got, step.wakes)
		}
	}
}

func TestManyWorkersTakeEachMessageOnceAndInOrder(t *testing.T) {
	t.Parallel()
	const groups, total = 3, 900
	q := openMemory(t, fifo)
	var (
		workers sync.WaitGroup
		got     [groups][]string // unlocked, so the race detector sees two workers in one group
		handled = make(chan struct{}, total)
		done    = make(chan struct{})
	)
	for range 8 {
		workers.Go(func() {
			for !isClosed(done) {
				ready := q.memory().Ready()
				delivery, ok, _ := q.Receive(t.Context())
				if !ok {
					select {
					case <-ready:
					case <-done:
					}
					continue
				}
				n, _ := strconv.Atoi(delivery.Body)
				got[n%groups] = append(got[n%groups], delivery.Body)
				if err := q.Delete(t.Context(), delivery.Receipt); err != nil {
					t.Error(err)
				}
				handled <- struct{}{}
			}
		})
	}

	var want [groups][]string
	for n, body := range numbers(total) {
		q.publish(strconv.Itoa(n%groups), body)
		want[n%groups] = append(want[n%groups], body)
	}
	for range total {
		<-handled
	}
	close(done)
	workers.Wait()

	for group := range groups {
		if !slices.Equal(got[group], want[group]) {
			t.Errorf("group %d got %v, want %v", group, got[group], want[group])
		}
	}
}
