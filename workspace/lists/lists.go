// Package lists has what package slices lacks for a short list without repeats.
package lists

import "slices"

// AppendNew appends item unless the list has it.
func AppendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
