package experiment

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
)

// The examples are those of Newcombe (1998), Statistics in Medicine 17: page 857 for one rate, and page 873 for two.
func TestIntervalsMatchThePublishedExamples(t *testing.T) {
	for want, e := range map[string]Estimate{
		"0.2553 0.3662":  Rate(81, 263),
		"0.0624 0.1605":  Rate(15, 148),
		"0.0000 0.1611":  Rate(0, 20),
		"0.0061 0.1718":  Rate(1, 29),
		"0.0524 0.3339":  Rate(56, 70).Minus(Rate(48, 80)),
		"0.1705 0.8090":  Rate(9, 10).Minus(Rate(3, 10)),
		"0.0582 0.8062":  Rate(6, 7).Minus(Rate(2, 7)),
		"-0.0381 0.1926": Rate(5, 56).Minus(Rate(0, 29)),
		"-0.1611 0.2775": Rate(0, 10).Minus(Rate(0, 20)),
		"0.6791 1.0000":  Rate(10, 10).Minus(Rate(0, 20)),
	} {
		if got := fmt.Sprintf("%.4f %.4f", e.Low, e.High); got != want {
			t.Errorf("the interval is %s, want %s", got, want)
		}
	}
}

func groupsOf(people int64, clicks ...int64) (groups Groups) {
	for i, clicked := range clicks {
		groups = append(groups, Group{Name: string(rune('a' + i)), Reached: people, Clicked: clicked})
	}
	return groups
}

func TestChoose(t *testing.T) {
	for want, groups := range map[string]Groups{
		"b true true":   groupsOf(1000, 50, 100),
		"a false true":  groupsOf(1000, 50, 55),
		"b false true":  groupsOf(1000, 10, 100, 105),
		"a false false": groupsOf(1000, 0, 0),
		"a true true":   append(groupsOf(1000, 100, 50), Group{Name: message.Holdout, Reached: 10, Clicked: 10}),
	} {
		choice, counted := groups.Choose(ByClicks)
		if got := fmt.Sprint(choice.Variant, " ", choice.Won, counted); got != want {
			t.Errorf("%v gives %s, want %s", groups, got, want)
		}
	}
}

func TestWinnersAreRareWithoutARealDifferenceAndUsualWithOne(t *testing.T) {
	const trials = 4000
	random := rand.New(rand.NewPCG(1, 2))
	share := func(people int64, rates ...float64) float64 {
		winners := 0
		for range trials {
			clicks := make([]int64, len(rates))
			for i, rate := range rates {
				// The gaps between clicks are geometric.
				for at := 0.0; ; clicks[i]++ {
					if at += math.Ceil(math.Log(1-random.Float64()) / math.Log(1-rate)); at > float64(people) {
						break
					}
				}
			}
			if choice, _ := groupsOf(people, clicks...).Choose(ByClicks); choice.Won {
				winners++
			}
		}
		t.Logf("%d people at %v: %.1f%% name a winner", people, rates, 100*float64(winners)/trials)
		return float64(winners) / trials
	}
	for _, people := range []int64{30, 200, 2000} {
		for _, rates := range [][]float64{{0.01, 0.01}, {0.2, 0.2}, {0.05, 0.05, 0.05}, {0.1, 0.1, 0.1, 0.1, 0.1}} {
			if got := share(people, rates...); got > 0.06 {
				t.Errorf("with %d people at %v, %.3f of trials name a winner", people, rates, got)
			}
		}
	}
	if got := share(2000, 0.05, 0.08); got < 0.9 {
		t.Errorf("a real difference is found in only %.3f of trials", got)
	}
}

func TestASplitHasItsSharesAndIsIndependentOfAnother(t *testing.T) {
	const people = 100_000
	d := campaign.Definition{Content: message.Content{Variants: map[string]message.Content{"a": {}, "b": {}}}, TestPercent: 40, HoldoutPercent: 10}
	one, other := NewSplit(d, [16]byte{1}), NewSplit(d, [16]byte{2})
	shares := map[Place]float64{{"a", false}: 0.18, {"b", false}: 0.18, {"", true}: 0.54, {message.Holdout, false}: 0.04, {message.Holdout, true}: 0.06}
	counts := map[[2]Place]float64{}
	for id := range people {
		counts[[2]Place{one.Place(fmt.Sprint(id)), other.Place(fmt.Sprint(id))}]++
	}
	for first, p := range shares {
		for second, q := range shares {
			if got, want := counts[[2]Place{first, second}], people*p*q; math.Abs(got-want) > 4*math.Sqrt(want) {
				t.Errorf("%v people are in %v and then %v, want about %.0f", got, first, second, want)
			}
		}
	}
}
