package proc

import (
	"hash/fnv"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Grants stands for what a sandbox may do, as a sorted set of hashes. Commands reach those
// of another sandbox only if their own has all of its grants. No command chooses what is hashed.
type Grants []uint32

// HashGrants takes a text for each grant.
func HashGrants(texts []string) (grants Grants) {
	for _, text := range texts {
		hash := fnv.New32a()
		hash.Write([]byte(text))
		grants = append(grants, hash.Sum32())
	}
	slices.Sort(grants)
	return slices.Compact(grants)
}

// Covers reports whether g has each of other.
func (g Grants) Covers(other Grants) bool {
	return !slices.ContainsFunc(other, func(grant uint32) bool { return !slices.Contains(g, grant) })
}

// Far beyond the marks, each pid has a byte of the registry for each possible hash.
const grantBytes = 1 << 32

func (r *Registry) publishGrants() error {
	for _, grant := range r.grants {
		if err := r.lock(int64(os.Getpid())*grantBytes+int64(grant), 1); err != nil {
			return err
		}
	}
	return nil
}

// Reaches reports whether this supervisor's commands may reach those of another.
func (r *Registry) Reaches(supervisor int) bool {
	// A lock in a gap between our own grants is one that we lack.
	base, start := int64(supervisor)*grantBytes, int64(0)
	for i := range len(r.grants) + 1 {
		end := int64(grantBytes)
		if i < len(r.grants) {
			end = int64(r.grants[i])
		}
		if end > start {
			gap := unix.Flock_t{Type: unix.F_WRLCK, Start: base + start, Len: end - start}
			if unix.FcntlFlock(uintptr(r.fd), unix.F_GETLK, &gap) != nil || gap.Type != unix.F_UNLCK {
				return false
			}
		}
		start = end + 1
	}
	return r.marked(supervisor, sharesCommands) // last, since it is set last
}
