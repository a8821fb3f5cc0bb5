package workspace

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"lena-exec/workspace/git"
)

const ruleGitCredentials = RuleDenyGlobs + "**/.git/config"

// gitSecrecy hides a repository's configuration while it holds a credential, as
// a CI checkout's does. The file is also known by its content, since a command
// can take the repository around it apart.
func (p *Policy) gitSecrecy(access Access, e *Entry) *Denial {
	base := path.Base(e.Path)
	if (access != Read && access != Write) || !e.Exists() || e.Type() != unix.S_IFREG ||
		(!strings.EqualFold(base, "config") && !strings.EqualFold(base, "config.worktree")) || p.namedInGrant(access, e.Path) {
		return nil
	}
	inRepository := roleOf(e.Path, isRepository) == configRole
	if inRepository && access == Write {
		return nil // only ever replaced whole, after JudgeContent
	}
	content, err := e.Content(MaxGitFile)
	if !inRepository && (errors.Is(err, unix.EFBIG) || (err == nil && !git.IsRepositoryConfig(content))) {
		return nil
	}
	if _, hid := git.Mask(content); err == nil && !hid {
		return nil
	}
	return &Denial{Rule: ruleGitCredentials, Path: e.Path, Why: "may hold a credential",
		Hint: "use `git config --list`, which shows all the rest"}
}

// MaskedConfig returns the stand-in for a file that was refused only for the credentials in it.
func MaskedConfig(e *Entry, denial *Denial) ([]byte, bool) {
	if denial.Rule != ruleGitCredentials {
		return nil, false
	}
	content, err := e.Content(MaxGitFile)
	masked, hid := git.Mask(content)
	return masked, err == nil && hid
}

// Unmasked returns what is to be stored when a command that has seen only
// the stand-in for old replaces it by content.
func Unmasked(realPath string, old, content []byte) ([]byte, *Denial) {
	if roleOf(realPath, isRepository) != configRole {
		return content, nil
	}
	restored, err := git.Unmask(old, content)
	if err != nil {
		return nil, protected(realPath, fmt.Sprintf("may not be changed so: %v", err))
	}
	// Or gitSecrecy would no longer know the file outside its repository.
	if _, hid := git.Mask(restored); hid && git.IsRepositoryConfig(old) && !git.IsRepositoryConfig(restored) {
		return nil, protected(realPath, "must keep core.repositoryFormatVersion")
	}
	return restored, nil
}
