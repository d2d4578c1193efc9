package ledger

import (
	"reflect"
	"testing"
)

func TestWhatADeadLetterLeadsTo(t *testing.T) {
	t.Parallel()
	const handler, provider, maxAttempts = "the handler failed", "503", 3
	for name, c := range map[string]struct {
		batch Batch
		want  Part
	}{
		"with attempts left":              {Batch{LastError: handler}, Part{State: Waiting, Reason: handler, attempts: 1}},
		"after a provider's error":        {Batch{Attempts: 1, LastError: provider}, Part{State: Waiting, Reason: provider, attempts: 2}},
		"on the last attempt":             {Batch{Attempts: 2, LastError: provider}, Part{State: Failed, Reason: provider, attempts: 3}},
		"with a further account":          {Batch{Attempts: 2, LastError: provider, HasFurther: true}, Part{State: Waiting, Reason: handler, attempts: 2}},
		"when its attempts were all used": {Batch{Attempts: 3, LastError: provider, HasFurther: true}, Part{State: Waiting, Reason: handler, attempts: 2}},
		"for the second letter in a row":  {Batch{Attempts: 2, LastError: handler, HasFurther: true}, Part{State: Failed, Reason: handler, attempts: 3}},
	} {
		if got := c.batch.afterDeadLetter(c.batch.LastError, handler, maxAttempts); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
