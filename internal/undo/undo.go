// Package undo saves what a call is about to destroy in the workspace, shows
// what it changed, and puts that back. docs/undo.md describes the store.
//
//	version.go, journal.go   a file's state, and how it is written down
//	tree.go, net.go          journals replayed into net changes
//	recorder.go, save.go     what happens before each change; seal.go, after the last
//	space.go, prune.go       the limits
//	history.go, replay.go    finding calls and saved contents
//	inspect.go, restore.go   undo, whose steps are in steps.go and create.go; git.go has the rules for .git
//	diff.go, patch.go        diff
//
// The agent chose every name here, so each is reached through places.go, which follows no link.
package undo

import (
	"path"
	"strings"
	"time"

	"lena-exec/workspace"
	"lena-exec/workspace/git"
)

// Limits bound one workspace's store.
type Limits struct {
	MaxSize int64 // zero switches undo off
	Keep    time.Duration
}

// The limits that hold unless a manifest sets others.
const (
	DefaultMaxSize = 2 << 30
	DefaultKeep    = 7 * 24 * time.Hour
)

// Store is where one workspace's earlier states are kept.
type Store struct {
	Limits
	Dir   string
	Paths *workspace.Policy // not needed for pruning
}

// StoreOf returns the store of a policy's workspace. It touches no file.
func StoreOf(paths *workspace.Policy, limits Limits) Store {
	return Store{Limits: limits, Dir: DirIn(paths.StateDir()), Paths: paths}
}

// DirIn returns the store's directory, given the workspace's state directory.
func DirIn(state string) string { return state + "/undo" }

// Call names the invocation whose changes a journal holds.
type Call struct {
	ID, RunID string
	IsUndo    bool
}

// sharedGit stands for a repository that lies outside the workspace, as a linked worktree's does.
const sharedGit = "../.git"

// relative returns the name by which journals know a real path, and whether undo covers it.
func (s Store) relative(realPath string) (name string, covered bool) {
	root := s.Paths.Root()
	if workspace.Within(realPath, root) {
		return strings.TrimPrefix(realPath[len(root):], "/"), true
	}
	if common := s.Paths.CommonGitDir(); common != "" && workspace.Within(realPath, common) {
		return sharedGit + realPath[len(common):], true
	}
	return "", false
}

// absolute reverses relative.
func (s Store) absolute(name string) string {
	if workspace.Within(name, sharedGit) {
		return s.Paths.CommonGitDir() + name[len(sharedGit):]
	}
	return path.Join(s.Paths.Root(), name)
}

// gitDirOf returns the git directory that is or holds name, or "".
func gitDirOf(name string) string { return outermost(name, git.IsDotGit) }

// dependenciesOf returns the folder of installed packages or caches that is or holds name, or "".
func dependenciesOf(name string) string { return outermost(name, holdsDependencies) }

// isDerived reports whether a tool can most likely make the file again. Such files are given up first.
func isDerived(name string) bool {
	isDerivedFolder := func(folder string) bool { return holdsDependencies(folder) || holdsBuildOutput(folder) }
	return outermost(path.Dir(name), isDerivedFolder) != "" && gitDirOf(name) == ""
}

func holdsDependencies(folder string) bool {
	switch folder {
	case "node_modules", ".venv", "site-packages", "__pycache__", ".pnpm-store", ".tox", ".gradle", ".pytest_cache",
		".mypy_cache", ".ruff_cache", ".next", ".nuxt", ".turbo", ".parcel-cache":
		return true
	}
	return false
}

func holdsBuildOutput(folder string) bool {
	switch folder {
	case "target", "build", "dist", "vendor", "venv", "coverage", ".cache":
		return true
	}
	return false
}

// outermost returns the shortest start of name whose last component matches, or "".
func outermost(name string, matches func(component string) bool) string {
	end := -1
	for component := range strings.SplitSeq(name, "/") {
		if end += len(component) + 1; matches(component) {
			return name[:end]
		}
	}
	return ""
}

func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

func split(name string) (dir, base string) {
	cut := strings.LastIndexByte(name, '/')
	return name[:max(cut, 0)], name[cut+1:]
}
