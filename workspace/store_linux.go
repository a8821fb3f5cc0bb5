package workspace

import (
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"lena-exec/workspace/git"
)

// pnpm, uv and git clone make hard links from a store that other projects trust, so such a file is
// copied before it is written. It is known by its place. A command could link or move it, or a
// directory above it, to an ordinary place; so what leaves is marked in the state, by its identity.

// IsFromStore reports whether e lies, or once lay, where tools put hard links to another
// store's files: among installed dependencies, or the objects of a local clone.
func (p *Policy) IsFromStore(e *Entry) bool {
	return p.isStorePlace(e.Path) || (p.hasStoreMarks() && p.hasLeftStorePlace(e))
}

// MayBeOnlyInStore reports whether e has lost its name here and has another, which may be a store's.
// A descriptor still leads to it, and there is no name under which to put a copy.
func (p *Policy) MayBeOnlyInStore(e *Entry) bool {
	isOrphan := e.deleted && e.Type() == unix.S_IFREG && e.Stat.Nlink > 0
	return isOrphan && (p.isStorePlace(e.Path) || p.hasStoreMarks()) // a marked directory may have gone too
}

func (p *Policy) isStorePlace(realPath string) bool {
	if git.InsideDotGit(realPath) {
		return strings.Contains(realPath, "/objects/")
	}
	where, root := p.areaOf(realPath)
	return where != sealed && p.mayBeInstalled(nameOf(realPath, root))
}

func (p *Policy) storeMarks() string { return p.spec.State + "/from-store" }

func (p *Policy) hasStoreMarks() bool { return p.spec.State != "" && mayExist(p.storeMarks()) }

func (p *Policy) hasLeftStorePlace(e *Entry) bool {
	isMarked := func(dir int, name string) bool {
		id, err := identify(dir, name)
		return err != nil || mayExist(p.storeMarks()+"/"+id.String()) // it may have been moved meanwhile
	}
	if e.Exists() && isMarked(e.FD, "") {
		return true
	}
	for dir := path.Dir(e.Path); len(dir) > 1 && dir != p.spec.Root; dir = path.Dir(dir) {
		if isMarked(unix.AT_FDCWD, dir) {
			return true
		}
	}
	return false
}

// NoteLeavingStore must succeed before source is linked or moved to the place e. Call it with the names locked.
func (p *Policy) NoteLeavingStore(source, e *Entry) error {
	var leaves bool
	if source.IsDir() {
		leaves = p.losesStoreLayout(source.Path, e.Path) || (p.hasStoreMarks() && p.hasLeftStorePlace(source))
	} else if source.Type() == unix.S_IFREG && source.Stat.Nlink > 1 {
		leaves = !p.isStorePlace(e.Path) && p.IsFromStore(source) && !p.HasOnlyOwnLinks(source)
	}
	if !leaves {
		return nil
	}
	return p.markAsStores(source)
}

func (p *Policy) markAsStores(e *Entry) error {
	id, err := identify(e.FD, "")
	if err == nil {
		err = os.MkdirAll(p.storeMarks(), 0o700)
	}
	if err == nil {
		err = unix.Symlink("left", p.storeMarks()+"/"+id.String())
	}
	if os.IsExist(err) {
		return nil
	}
	return err
}

// losesStoreLayout reports whether something that the directory holds could be in a store's place
// before the rename, and not after. It looks no deeper than the directory's own entries.
func (p *Policy) losesStoreLayout(from, to string) bool {
	return slices.ContainsFunc(storeEndings(), func(ending string) bool {
		if !p.isStorePlace(from+"/"+ending) || p.isStorePlace(to+"/"+ending) {
			return false
		}
		first, _, _ := strings.Cut(ending, "/")
		return strings.Contains(first, anyName) || mayExist(from+"/"+first)
	})
}

// anyName stands for a wildcard's text in storeEndings.
const anyName = "+"

// storeEndings are the endings of a sample path for each kind of store's place.
var storeEndings = sync.OnceValue(func() (endings []string) {
	samples := []string{".git/objects/+/+", ".git/modules/+/objects/+/+", "vendor/+.+/+/+"}
	for _, row := range packageDirs {
		if glob, isRelative := strings.CutPrefix(row.Glob, "**/"); isRelative {
			samples = append(samples, strings.NewReplacer("**", anyName, "*", anyName, "?", anyName).Replace(glob))
		}
	}
	for _, sample := range samples {
		for _, ending, found := strings.Cut(sample, "/"); found; _, ending, found = strings.Cut(ending, "/") {
			endings = append(endings, ending)
		}
	}
	slices.Sort(endings)
	return slices.Compact(endings)
})
