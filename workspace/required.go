package workspace

import (
	"cmp"
	"path"
	"strings"

	"lena-exec/workspace/git"
)

// A scope's Required globs are denials that nothing lifts: no grant of the very
// file, no exception, and no choice of another directory as the workspace.

// requiredUnchanged applies those for writing.
func (p *Policy) requiredUnchanged(realPath string, object *Entry, where area, root string) *Denial {
	g := p.findRequired(p.tables().requiredWrite, realPath, where, root)
	// A directory's files are judged one by one, unless the glob names all that is in it.
	if g == nil || (object.IsDir() && !strings.HasSuffix(g.Glob, "**")) {
		return nil
	}
	return forbidden(realPath, g, "may not be changed")
}

// requiredSecret applies those for reading.
func (p *Policy) requiredSecret(realPath string, object *Entry, where area, root string) *Denial {
	g := p.findRequired(p.tables().requiredRead, realPath, where, root)
	if g == nil || (object.IsDir() && g.lower == envFileGlob) { // which is a virtualenv
		return nil
	}
	return forbidden(realPath, g, "is a secret file")
}

func forbidden(realPath string, g *glob, why string) *Denial {
	return &Denial{Rule: RuleDenyGlobs + g.Glob, Path: realPath, Why: why,
		Hint: "work without it; this machine's required.yaml denies it, and no grant lifts that"}
}

// findRequired starts a relative glob at the root and at each git work tree around the file, and one
// that begins with **/ at the very top. Else a subdirectory as the workspace would be free of it.
func (p *Policy) findRequired(required globs, realPath string, where area, root string) *glob {
	if len(required) == 0 || where == private || where == sealed {
		return nil
	}
	whole := nameOf(realPath, "/")
	for i := range required {
		g := &required[i]
		switch isAbsolute := strings.HasPrefix(g.lower, "/"); {
		case !strings.Contains(whole.whole, g.literal), !isAbsolute && where != project:
		case isAbsolute || strings.HasPrefix(g.lower, "**/"):
			if g.matches(whole) {
				return g
			}
		case g.matches(nameOf(realPath, root)) || matchesInWorkTree(g, realPath):
			return g
		}
	}
	return nil
}

func matchesInWorkTree(g *glob, realPath string) bool {
	for dir := path.Dir(realPath); len(dir) > 1; dir = path.Dir(dir) {
		if g.matches(nameOf(realPath, dir)) && mayExist(join(dir, ".git")) {
			return true
		}
	}
	return false
}

// IsRequiredSecret reports whether a Required glob would hide the file, were it granted.
func (p *Policy) IsRequiredSecret(file string) bool {
	realPath := RealPath(file)
	return p.findRequired(p.tables().requiredRead, realPath, project, p.spec.Root) != nil
}

// judgeRequired keeps a file that may not be changed where it is, and lets none arrive at such a place.
func (m *move) judgeRequired(old, future string, object *Entry) *Denial {
	return cmp.Or(
		m.requiredUnchanged(old, object, m.fromArea, m.fromRoot),
		m.requiredUnchanged(future, object, m.toArea, m.toRoot),
	)
}

// hideRequired comes after whatever shows a file to git, since the last line that matches decides.
func (p *Policy) hideRequired(lines *git.Attributes) {
	for _, glob := range p.spec.Read.Required {
		glob = strings.TrimPrefix(glob, p.spec.Root+"/")
		if lines.HideGlob(glob); glob != envFileGlob {
			lines.HideGlob(glob + "/**")
		}
	}
}
