package workspace

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// sniffLimit bounds a file that is judged by content; a larger one counts as secret.
const sniffLimit = 4 << 20

// secrecy refuses every access to a secret file but a process's making a new one.
func (p *Policy) secrecy(actor Actor, access Access, e *Entry, where area, root string) *Denial {
	t := p.tables()
	if !e.IsDir() && p.namedInGrant(access, e.Path) {
		return nil
	}
	if access != Read && where == project {
		if n := nameOf(e.Path, root); t.exceptWrite.find(n) == nil {
			if g := t.denyWrite.find(n); g != nil && (!e.IsDir() || strings.HasSuffix(g.Glob, "/**")) {
				return &Denial{
					Rule: RuleDenyGlobs + g.Glob,
					Path: e.Path,
					Why:  "may not be changed",
					Hint: "leave it as it is, or ask the operator to change it",
				}
			}
		}
	}
	if (access != Read && actor == Process && !e.Exists()) || (e.IsDir() && actor == Process) {
		return nil
	}
	if denial := p.secretAt(e.Path, e, where, root); denial != nil {
		return denial
	}
	// A secret's name may be a symlink to a file whose own name says nothing.
	for _, link := range e.links {
		if where, root := p.areaOf(link); where == project {
			if denial := p.secretAt(link, e, where, root); denial != nil {
				return denial
			}
		}
	}
	if where == project && WithinAny(e.Path, p.linkedEnv()) {
		return secret(e.Path, SecretFiles[0].Glob)
	}
	return nil
}

// secretAt says whether object would be a secret if it were at realPath.
func (p *Policy) secretAt(realPath string, object *Entry, where area, root string) *Denial {
	// A deleted secret's directory is free to move, so its place says nothing.
	if ((where == private || where == temp) && !object.deleted) || where == sealed {
		return nil // the commands' own files, or out of reach in any case
	}
	t, n := p.tables(), nameOf(realPath, root)
	if where != project && t.systemSecrets.find(n) != nil {
		return &Denial{
			Rule: RuleWithin,
			Path: realPath,
			Why:  "is one of the system's secret files",
			Hint: "to look up your own account, use `id`",
		}
	}
	g := t.denyRead.find(n)
	installed := func() bool { return !object.deleted && t.dependencies.find(n) != nil }
	if g != nil && where != project && g.Glob[0] != '/' && (where == toolchain || installed()) {
		g = nil
	}
	if g != nil && object.IsDir() && g.lower == "**/.env" {
		g = nil
	}
	if g == nil && !object.IsDir() && where != elsewhere {
		if g = t.secrets.find(n); g != nil && (installed() || !holdsSecret(g, object)) {
			g = nil
		}
	}
	if g == nil || t.exceptRead.find(n) != nil {
		return nil
	}
	return secret(realPath, g.Glob)
}

func holdsSecret(g *glob, object *Entry) bool {
	if g.holding == nil {
		return true
	}
	if object.Type() != unix.S_IFREG {
		return false
	}
	content, err := object.Content(sniffLimit)
	return err != nil || g.holding(content)
}

func secret(realPath, glob string) *Denial {
	return &Denial{Rule: RuleDenyGlobs + glob, Path: realPath, Why: "is a secret file",
		Hint: "work without it; if it holds no secret, the operator can name it with --allow-read"}
}

// findLinkedEnv returns the files that the workspace's environment files are symlinks to.
func (p *Policy) findLinkedEnv() (targets []string) {
	for _, name := range []string{".env", ".env.local"} {
		link := join(p.spec.Root, name)
		switch target, err := readLink(unix.AT_FDCWD, link); {
		case errors.Is(err, unix.EACCES):
			return []string{p.spec.Root} // a command has closed the workspace, so any file could be it
		case err == nil && !isExample(target) && !p.namedInGrant(Read, RealPath(link)) && !isDirectory(link):
			targets = append(targets, RealPath(link))
		}
	}
	return targets
}

func isDirectory(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// IsSecret reports whether a denial is about a secret file.
func (d *Denial) IsSecret() bool { return strings.HasPrefix(d.Rule, RuleDenyGlobs) }

// IsFromStore reports whether e lies where tools put hard links to another
// store's files: among installed dependencies, or the objects of a local clone.
func (p *Policy) IsFromStore(e *Entry) bool {
	if insideDotGit(e.Path) {
		return strings.Contains(e.Path, "/objects/")
	}
	return Within(e.Path, p.spec.Root) && p.tables().dependencies.find(nameOf(e.Path, p.spec.Root)) != nil
}
