package queue

import "time"

const deduplicationWindow = 5 * time.Minute

// deduplicator remembers an ID for the window that follows its first use.
type deduplicator struct {
	firstUse    map[string]time.Time
	oldestFirst []string
}

// admit reports whether id is new. A repeat does not extend the window.
func (d *deduplicator) admit(id string, now time.Time) bool {
	for len(d.oldestFirst) > 0 && now.Sub(d.firstUse[d.oldestFirst[0]]) >= deduplicationWindow {
		delete(d.firstUse, d.oldestFirst[0])
		d.oldestFirst = d.oldestFirst[1:]
	}
	if _, repeated := d.firstUse[id]; repeated {
		return false
	}
	if d.firstUse == nil {
		d.firstUse = map[string]time.Time{}
	}
	d.firstUse[id] = now
	d.oldestFirst = append(d.oldestFirst, id)
	return true
}
