package gate

import (
	"fmt"
	"slices"

	"lena-exec/audit"
)

// IsForPackages reports whether `lena-exec allow --packages` made the grant.
func (g Grant) IsForPackages() bool { return g.Kind == GrantPackages || g.Kind == GrantRegistryToken }

// SetPackages makes wanted the workspace's only grants for packages, and returns those that went.
// A registry's token and its host come and go together: a credential alone would allow the host whole.
func (s GrantStore) SetPackages(log *audit.Log, via string, wanted []Grant) (removed []Grant, err error) {
	err = s.update(func(grants []Grant) ([]Grant, error) {
		added := slices.DeleteFunc(slices.Clone(wanted), func(g Grant) bool { return slices.Contains(grants, g) })
		grants = slices.DeleteFunc(grants, func(stored Grant) bool {
			goes := stored.IsForPackages() && !slices.Contains(wanted, stored)
			if goes {
				removed = append(removed, stored)
			}
			return goes
		})
		if len(grants)+len(added) > maxGrants {
			return nil, fmt.Errorf("a workspace can have %d grants; remove some, or write a manifest", maxGrants)
		}
		if err := s.record(log, removed, audit.Revoked, via); err != nil {
			return nil, err
		}
		return append(grants, added...), s.record(log, added, audit.Granted, via)
	})
	return removed, err
}
