package undo

import (
	"os"
	"time"
)

// Expiry returns when the last of the store's calls passes Keep. It is zero if the store has none.
func (s Store) Expiry() (last time.Time, _ error) {
	journals, err := listJournals(s.Dir)
	for _, j := range journals {
		if info, err := os.Stat(j.base + journalSuffix); err == nil && info.ModTime().Add(s.Keep).After(last) {
			last = info.ModTime().Add(s.Keep)
		}
	}
	return last, err
}
