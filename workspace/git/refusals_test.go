package git

import (
	"fmt"
	"strings"
	"testing"
)

func TestReasonForAChangeOfConfig(t *testing.T) {
	const (
		accepted   = "<nil>"
		version    = "[core]\n\trepositoryformatversion = 0\n"
		credential = "[http]\n\textraheader = dummy\n"
		origin     = "[remote \"origin\"]\n\turl = https://example.com/a\n"
		user       = "[user]\n\tname = A\n"
	)
	for _, c := range []struct{ file, old, written, want string }{
		{"config", version + credential, credential, errFormatVersion.Error()},
		{"config", version + credential, version + credential + user, accepted},
		{"config", version + user, user, accepted},

		{"config", "", "[pull]\n\ttwohead = mine\n", "with that value"},
		{"config", "", "[unknown]\n\tkey = value\n", "is not known to be harmless"},

		{"config", "", origin, accepted},
		{"config.worktree", "", origin, "cannot be set for one worktree alone"},
		{"config.worktree", origin, origin + user, accepted},
	} {
		_, err := Site{Reach: reach{}, File: "/w/.git/" + c.file, Role: Config}.Judge([]byte(c.old), []byte(c.written))
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s from %q to %q: got %v, want %s", c.file, c.old, c.written, err, c.want)
		}
	}
}
