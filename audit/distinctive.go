package audit

import "slices"

// ContainsDistinctive is Contains for text that was decoded on a guess. It
// ignores values so short that they would turn up in such noise by chance.
func (r *Redactor) ContainsDistinctive(text string) bool {
	return slices.ContainsFunc(r.findWithheld(text), func(s span) bool { return s.end-s.start >= minDistinctive })
}
