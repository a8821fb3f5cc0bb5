package workspace

import (
	"strconv"

	"golang.org/x/sys/unix"

	"lena-exec/workspace/git"
)

// A dependency with several names is taken to be shared with a store, and is
// copied before it is written. That would be wrong where commands made all of the
// names, so those are counted in a claim: the count, and then one of the names.

const linksSuffix = ".links"

// countedLinks returns the object's claim, and the name in it if it accounts for all of the object's links.
func (p *Policy) countedLinks(e *Entry) (claim, name string) {
	id, err := identify(e.FD, "")
	if err != nil {
		return "", ""
	}
	claim = p.claimPath(id) + linksSuffix
	if fields := readClaim(claim); len(fields) == 2 && fields[0] == strconv.Itoa(int(e.Stat.Nlink)) {
		return claim, fields[1]
	}
	return claim, ""
}

// HasOnlyOwnLinks reports whether commands gave the file all its further names.
func (p *Policy) HasOnlyOwnLinks(e *Entry) bool {
	_, name := p.countedLinks(e)
	return name != ""
}

// Linked notes that a command has given source the further name e, and reports
// whether that needed noting. Call it with the names locked.
func (p *Policy) Linked(source, e *Entry) bool {
	isProjectFile := source.Type() == unix.S_IFREG && Within(source.Path, p.spec.Root) && !git.InsideDotGit(source.Path)
	isDependency := p.IsFromStore(source) || p.IsFromStore(e)
	if !isProjectFile || !isDependency {
		return false
	}
	claim, name := p.countedLinks(source)
	if claim == "" || (name == "" && source.Stat.Nlink != 1) {
		return false
	}
	kept := source.Path
	if p.IsFromStore(e) {
		kept = e.Path
	}
	return p.writeClaim(claim, strconv.Itoa(int(source.Stat.Nlink)+1), kept) == nil
}

// Unlinked notes that the object e has lost a name. A count that stayed as it was
// would vouch for a link that an outside program makes later.
func (p *Policy) Unlinked(e *Entry) {
	if !e.Exists() || e.Type() != unix.S_IFREG || e.Stat.Nlink < 2 {
		return
	}
	claim, name := p.countedLinks(e)
	if name != "" && e.Stat.Nlink > 2 {
		_ = p.writeClaim(claim, strconv.Itoa(int(e.Stat.Nlink)-1), name)
	} else {
		dropClaim(claim)
	}
}
