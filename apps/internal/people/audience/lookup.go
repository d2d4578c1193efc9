package audience

import (
	"math"
	"strconv"
)

const (
	// One walk along the index costs about a quarter as much for each row as a descent for each ID.
	sparsestRange = 3
	smallestRange = 16
)

// inRangeSQL takes what denseRange returns. The CASE keeps any plan from asking for a bit that is not there.
const inRangeSQL = `user_id BETWEEN $1::bigint AND $2::bigint
	AND ($3::bytea IS NULL OR CASE WHEN user_id BETWEEN $1 AND $2 THEN get_bit($3, user_id - $1) END > 0)`

// denseRange reports whether distinct IDs are whole numbers that lie close together.
// Unless they are all of the range, members has a bit for each from low to high.
func denseRange(userIDs []string) (low, high int64, members []byte, dense bool) {
	if len(userIDs) < smallestRange {
		return 0, 0, nil, false
	}
	numbers := make([]int64, len(userIDs))
	low, high = math.MaxInt64, math.MinInt64
	for i, id := range userIDs {
		var err error
		if numbers[i], err = strconv.ParseInt(id, 10, 64); err != nil {
			return 0, 0, nil, false
		}
		low, high = min(low, numbers[i]), max(high, numbers[i])
	}
	if uint64(high-low) >= uint64(sparsestRange*len(userIDs)) {
		return 0, 0, nil, false
	}
	if high-low+1 == int64(len(userIDs)) {
		return low, high, nil, true
	}
	members = make([]byte, (high-low)/8+1)
	for _, n := range numbers {
		members[(n-low)/8] |= 1 << ((n - low) % 8)
	}
	return low, high, members, true
}

// placeFinder finds IDs in a list. Rows mostly come in its order, which needs no map.
type placeFinder struct {
	userIDs []string
	next    int
	places  map[string]int
}

func (f *placeFinder) find(userID []byte) (place int, ok bool) {
	place = f.next
	if place >= len(f.userIDs) || f.userIDs[place] != string(userID) {
		if f.places == nil {
			f.places = make(map[string]int, len(f.userIDs))
			for i, id := range f.userIDs {
				f.places[id] = i
			}
		}
		if place, ok = f.places[string(userID)]; !ok {
			return 0, false
		}
	}
	f.next = place + 1
	return place, true
}
