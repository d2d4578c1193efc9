package extract

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/campaign"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/people/audience"
	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/pace"
)

// batchesOf returns the batches of people with these groups. Person i has the ID i.
func batchesOf(t rapid.TB, groups []uint32, size int) (batches [][]int) {
	b := &byGroup{size: size, store: func(userIDs []string, _ uint32) error {
		batch := make([]int, len(userIDs))
		for i, id := range userIDs {
			batch[i], _ = strconv.Atoi(id)
		}
		batches = append(batches, batch)
		return nil
	}}
	for i, group := range groups {
		if err := b.add(audience.Member{UserID: strconv.Itoa(i), Group: group, Of: int64(len(groups))}); err != nil {
			t.Fatal(err)
		}
	}
	if err := b.close(); err != nil {
		t.Fatal(err)
	}
	return batches
}

func TestEveryoneIsInOneBatchThatNeedsOneCall(t *testing.T) {
	t.Parallel()
	someGroups := rapid.SampledFrom([]uint32{0, 1, 2, quietBit, quietBit | 1, 1 << domainShift, 1 << languageShift, 1<<languageShift | 2})
	rapid.Check(t, func(t *rapid.T) {
		size, people := rapid.IntRange(1, 4).Draw(t, "size"), rapid.IntRange(0, 900).Draw(t, "people")
		groups := rapid.SliceOfN(someGroups, people, people).Draw(t, "groups")
		batches := batchesOf(t, groups, size)
		quietHasBegun := false
		for _, batch := range batches {
			first := groups[batch[0]] &^ zoneBits
			switch {
			case len(batch) > size || !slices.IsSorted(batch) || batch[len(batch)-1]-batch[0] >= stretchBatches*size:
				t.Fatalf("the batch %v is too large, out of order or too wide", batch)
			case slices.ContainsFunc(batch, func(i int) bool { return groups[i]&^zoneBits != first }):
				t.Fatalf("the batch %v needs several calls", batch)
			case quietHasBegun && first&quietBit == 0:
				t.Fatalf("the batch %v is due, but comes after one in quiet hours", batch)
			}
			quietHasBegun = first&quietBit != 0
		}
		all := slices.Sorted(slices.Values(slices.Concat(batches...)))
		if len(all) != people || len(slices.Compact(all)) != people {
			t.Fatalf("%d people were stored as %v", people, batches)
		}
	})
}

func TestLanguagesTakeTurnsAndEndWithNoSmallBatch(t *testing.T) {
	t.Parallel()
	groups := make([]uint32, 2*101)
	for i := range groups {
		groups[i] = uint32(i%2) << languageShift
	}
	for i, batch := range batchesOf(t, groups, 10) {
		if batch[0]%2 != i%2 || len(batch) < 5 {
			t.Errorf("batch %d is %v", i, batch)
		}
	}
}

func TestOnlyWhatSplitsACallMakesAGroup(t *testing.T) {
	t.Parallel()
	groupFor := func(d campaign.Definition, paces pace.Domains) func(audience.Contact) uint32 {
		d.From, d.Subject, d.Text, d.Timezone = "news@example.com", "Hi", "Hi", "Asia/Seoul"
		content, err := d.Compile()
		if err != nil {
			t.Fatal(err)
		}
		return groupsOf(content, paces, time.Date(2030, time.January, 1, 9, 0, 0, 0, time.UTC))
	}
	if groupFor(campaign.Definition{}, nil) != nil {
		t.Error("a plain campaign has groups")
	}
	paces, err := pace.ParseDomains("naver.com=1/1s")
	if err != nil {
		t.Fatal(err)
	}
	var d campaign.Definition
	d.QuietHours, d.Translations = "21:00-08:00", map[string]message.Content{"ko": {Subject: "안녕"}}
	group := groupFor(d, paces)
	seen := map[uint32]bool{}
	for _, alike := range [][]audience.Contact{
		{{}, {Locale: "fr", Timezone: "Asia/Tokyo", Address: "a@example.com"}, {Timezone: "nowhere", Address: "none"}, {Timezone: "+09:00"}},
		{{Locale: "ko"}, {Locale: "KO_kr.UTF-8"}},
		{{Address: "a@naver.com"}, {Address: " B@mail.Naver.com"}},
		{{Timezone: "Europe/Paris"}, {Timezone: "Europe/Rome"}},
		{{Timezone: "America/New_York"}},
	} {
		first := group(alike[0])
		if seen[first] || slices.ContainsFunc(alike, func(c audience.Contact) bool { return group(c) != first }) {
			t.Errorf("%+v are not a group of their own", alike)
		}
		seen[first] = true
	}
	for i := range 2 * valuesKept {
		if junk := fmt.Sprint("?", i); group(audience.Contact{Locale: junk, Timezone: junk}) != group(audience.Contact{}) {
			t.Fatalf("%s makes a group", junk)
		}
	}
}
