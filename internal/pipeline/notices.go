package pipeline

import (
	"crypto/sha256"
	"fmt"
	"os"

	"lena-exec/internal/sandbox"
)

// sayNotices says each of the policy's notices once in a workspace. `lena-exec manifest` always shows them.
func (in *invocation) sayNotices() {
	policy := in.session.Policy
	if in.Stdio[2] == nil {
		return
	}
	for _, notice := range policy.Notices {
		mark := fmt.Sprintf("%s/said.%.12x", policy.Paths.State, sha256.Sum256([]byte(notice)))
		if os.Symlink("said", mark) == nil { // of several calls at once, one succeeds
			in.say(sandbox.Failure(notice))
		}
	}
}
