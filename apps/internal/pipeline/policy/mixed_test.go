package policy

import "testing"

func TestAMixedCallIsTheProvidersFaultWhereverItWasCutShort(t *testing.T) {
	t.Parallel()
	for m, want := range map[mix]bool{
		{accepted: 50, inTrouble: 50}:             true,
		{accepted: 6, inTrouble: 6, untried: 88}:  true,
		{accepted: 2, inTrouble: 1, untried: 97}:  true,
		{accepted: 49, inTrouble: 1, untried: 50}: false,
		{accepted: 1, inTrouble: 1}:               false,
		{accepted: 1, untried: 99}:                false,
	} {
		if m.isProvidersFault() != want {
			t.Errorf("%+v: want %t", m, want)
		}
	}
}
