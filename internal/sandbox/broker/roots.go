package broker

import (
	"slices"

	"lena-exec/internal/sandbox/relay/trust"
	"lena-exec/workspace"
)

// trustStore adds the relay's roots to a list of certificate authorities, so
// that programs trust it for the hosts that have a rule or a credential.
func trustStore(r *request, e *workspace.Entry, denial *workspace.Denial) ([]byte, bool) {
	const maxSize = 16 << 20
	b := r.broker
	isNamed := e.Path == b.Terminate.OwnRoots || slices.Contains(b.Terminate.Bundles, e.Path)
	if !isNamed && (denial != nil || !trust.IsStore(e.Path)) {
		return nil, false
	}
	if workspace.Within(e.Path, b.Paths.Root()) && onlyCopies(r.program()) {
		return nil, false // a commit or an archive must get the project's file as it is
	}
	content, err := e.Content(maxSize)
	if err != nil {
		return nil, false
	}
	return b.withRoots(e.Path, content)
}

func onlyCopies(program string) bool {
	return showsOrCopies(program) && !slices.Contains([]string{"curl", "wget", "openssl", "git-lfs"}, program)
}

// withRoots is false if there are none to add. A program that then lacks them says so itself.
func (b *Broker) withRoots(file string, store []byte) ([]byte, bool) {
	roots, err := b.network().Relay().Roots()
	if err != nil || len(roots) == 0 {
		return nil, false
	}
	store, err = trust.WithRoots(file, store, roots)
	return store, err == nil
}
