package workspace

// A secret that was committed is also in git's objects, which commands must be
// able to read. So this is no boundary: it keeps everyday git commands from
// printing one, by adding lines to the attributes files that git reads.

import (
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"lena-exec/workspace/git"
)

// SecretDenial returns the denial for a path that is a secret's, or would be if it existed.
func (p *Policy) SecretDenial(file string) *Denial {
	if denial := p.Check(Process, Read, file); denial != nil && denial.IsSecret() {
		return denial
	}
	return nil
}

// SecretsAmong returns those paths, relative to dir, that are secrets'.
func (p *Policy) SecretsAmong(dir string, paths []string) (secrets []string) {
	for _, name := range paths {
		if file := join(dir, name); p.matchesSecretGlob(file) && p.SecretDenial(file) != nil {
			secrets = append(secrets, name)
		}
	}
	return secrets
}

// matchesSecretGlob turns most files away without a system call.
func (p *Policy) matchesSecretGlob(file string) bool {
	n := nameOf(file, p.spec.Root)
	return secretGlobs().find(n) != nil || p.tables().denyRead.find(n) != nil
}

// secretGlobs are the table's globs without their conditions, as git will match them.
var secretGlobs = sync.OnceValue(func() globs {
	var texts []string
	for _, row := range SecretFiles {
		texts = append(texts, row.Glob)
	}
	return plainGlobs(texts)
})

// WorkTree returns the top of the git work tree that holds dir, or "".
func WorkTree(dir string) string {
	for ; len(dir) > 1; dir = path.Dir(dir) {
		if exists(join(dir, ".git")) {
			return dir
		}
	}
	return ""
}

// TrackedSecrets returns the secrets in a work tree's index, by their paths from its top.
func (p *Policy) TrackedSecrets(top string) []string {
	const maxIndex = 256 << 20
	gitDir := join(top, ".git")
	if pointer, err := p.ReadFile(Process, gitDir, MaxGitFile); err == nil {
		gitDir = resolveFrom(top, strings.TrimSpace(strings.TrimPrefix(string(pointer), "gitdir:")))
	}
	index, _ := p.ReadFile(Process, join(gitDir, "index"), maxIndex) // what we cannot read, git cannot
	return p.SecretsAmong(top, git.TrackedPaths(index))
}

// RepositoryAttributes returns the lines to add to a repository's
// info/attributes. Nothing overrides that file, and it holds without a work
// tree, so it gets the names that are a secret's whatever the file holds.
// A bare repository has no other attributes, so there it gets every glob.
func (p *Policy) RepositoryAttributes(bare bool, printing git.Printing) string {
	lines := git.Attributes{Printing: printing}
	if bare && printing != git.PrintsArchive {
		for _, pattern := range p.secretPatterns(p.spec.Root) {
			lines.Hide(pattern)
		}
	}
	for _, g := range secretGlobs() {
		name := strings.TrimPrefix(g.Glob, "**/")
		pattern, ok := git.GlobPattern(g.Glob)
		// In a directory that is not there, the name alone decides.
		if ok && !strings.Contains(name, "*") && p.SecretDenial(join(p.spec.Root, "no such directory/"+name)) != nil {
			lines.Hide(pattern)
		}
	}
	for _, glob := range p.spec.Read.Except {
		if pattern, ok := git.GlobPattern(glob); ok {
			lines.Show(pattern)
		}
	}
	for _, file := range slices.Concat(p.spec.Read.Granted, p.spec.Write.Granted) {
		if name, inside := strings.CutPrefix(file, p.spec.Root+"/"); inside {
			lines.Show(git.NamePattern(name))
		}
	}
	return lines.String()
}

// DirectoryAttributes returns the lines to add to the .gitattributes of dir.
// Git asks only for the directories that it is about to print from, so the
// cost does not grow with the repository.
//
// Each file in dir is judged as an open of it would be. A file that is gone
// can be judged only by its name: withGlobs hides all that could be a secret.
// That is needed at the top, and again after any lines of the repository's own.
func (p *Policy) DirectoryAttributes(dir string, withGlobs bool, printing git.Printing) string {
	lines := git.Attributes{Printing: printing}
	if withGlobs {
		for _, pattern := range p.secretPatterns(dir) {
			lines.Hide(pattern)
		}
	}
	var secrets []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch file := join(dir, entry.Name()); {
		case entry.IsDir() || !p.matchesSecretGlob(file):
		case p.SecretDenial(file) != nil:
			secrets = append(secrets, entry.Name())
		default:
			lines.Show(git.NamePattern(entry.Name()))
		}
	}
	for _, name := range secrets { // last, since the pattern of an odd name can match its neighbours
		lines.Hide(git.NamePattern(name))
	}
	return lines.String()
}

// secretPatterns spells the built-in and the manifest's globs for the attributes of dir.
func (p *Policy) secretPatterns(dir string) (patterns []string) {
	var globs []string
	for _, g := range secretGlobs() {
		globs = append(globs, g.Glob)
	}
	for _, glob := range p.spec.Read.Deny {
		glob = strings.TrimSuffix(glob, "/")
		globs = append(globs, glob)
		if glob != "**/.env" { // which may be a virtualenv
			globs = append(globs, glob+"/**")
		}
	}
	for _, glob := range globs {
		holdsHere := true
		if dir != p.spec.Root && !strings.HasPrefix(glob, "**/") {
			glob, holdsHere = strings.CutPrefix(glob, strings.TrimPrefix(dir, p.spec.Root+"/")+"/")
		}
		if pattern, ok := git.GlobPattern(glob); ok && holdsHere {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}
