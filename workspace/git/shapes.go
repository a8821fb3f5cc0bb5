package git

import (
	"path"
	"path/filepath"
	"strings"
	"unicode"
)

// shape is a kind of value that a harmless setting may have.
type shape uint8

const (
	text shape = iota + 1 // anything
	line                  // no control character
	word                  // neither an option, a command, a URL nor a path that starts outside
	boolean
	off
	doNothing
	commentMark
	encoding
	refFormat
	strategy
	updateMethod
	nativeProtocol
	lfsFilter
	todoFormat
	plainAlias
	plainPager
	pagerOrBoolean
	mergeOptions
	remote
	remoteGroup
	projectFile
	submoduleTree
)

const (
	builtinStrategies = "ort recursive resolve octopus ours subtree"
	nativeSchemes     = "file git http https ssh ftp ftps git+ssh ssh+git"
)

func (s shape) fits(e Entry, site Site) bool {
	value := e.Value
	switch s {
	case text:
		return true
	case line:
		return isLine(value)
	case word:
		return isWord(value)
	case boolean:
		return isBoolean(value)
	case off:
		return isOff(e)
	case doNothing:
		return value == "true"
	case commentMark: // "exec x #" would turn a todo list's help into commands
		return value == "auto" || strings.Trim(value, "#;@!$%^&|:/*-+=~<>") == ""
	case encoding:
		return listed(strings.ToLower(value), "utf-8 utf8 iso-8859-1 latin1 cp1251 cp1252 gbk euc-jp euc-kr shift_jis")
	case refFormat:
		return listed(value, "files reftable")
	case strategy:
		return listed(value, builtinStrategies)
	case updateMethod:
		return listed(value, "checkout rebase merge none")
	case nativeProtocol:
		return value == "never" || listed(e.Subsection, nativeSchemes)
	case lfsFilter:
		return isLFSFilter(value)
	case todoFormat:
		return isOneLineFormat(value)
	case plainAlias:
		return isPlainAlias(value)
	case plainPager:
		return isPlainPager(value)
	case pagerOrBoolean:
		return isPlainPager(value) || isBoolean(value)
	case mergeOptions:
		return isPlainAlias("merge " + value)
	case remote:
		return isLine(value) && isPlainRemote(value)
	case remoteGroup:
		return isRemoteGroup(value)
	case projectFile:
		return value == "" || site.isProjectFile(value)
	case submoduleTree:
		return site.isSubmoduleTree(value)
	}
	return false
}

func isLine(value string) bool { return !strings.ContainsFunc(value, unicode.IsControl) }

func isWord(value string) bool {
	startsPlainly := strings.TrimLeft(value, "!/~.") == value && !strings.HasPrefix(value, "--")
	return startsPlainly && isLine(value) && !strings.ContainsAny(value, " :$`;|&<>")
}

func isBoolean(value string) bool {
	return value == "" || listed(strings.ToLower(value), "true false yes no on off 1 0")
}

func isOff(e Entry) bool {
	return !e.NoValue && (e.Value == "" || listed(strings.ToLower(e.Value), "false no off 0"))
}

// isLFSFilter knows the commands that `git lfs install` sets.
func isLFSFilter(command string) bool {
	switch strings.Replace(command, " --skip", "", 1) {
	case "git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process":
		return true
	}
	return false
}

// isPlainPager accepts less only with switches for its display. Others name a file to write, or a command.
func isPlainPager(command string) bool {
	words := strings.Split(command, " ")
	if words[0] != "less" {
		return command == "" || listed(command, "cat more")
	}
	for _, word := range words[1:] {
		if letters, isOption := strings.CutPrefix(word, "-"); !isOption || strings.Trim(letters, "EFIKMNRSXeimn") != "" {
			return false
		}
	}
	return true
}

// isOneLineFormat accepts a format whose placeholders cannot print a line
// break. Without any, it would be the name of another format.
func isOneLineFormat(format string) bool {
	rest := format
	for placeholder := range strings.FieldsSeq("%s %h %H %d %D %an %ae %al %ar %as %cn %ce %cl %cr %cs") {
		rest = strings.ReplaceAll(rest, placeholder, "_")
	}
	return isLine(format) && rest != format && !strings.Contains(rest, "%")
}

// isPlainRemote refuses an option, and the two spellings that make git run a
// remote helper: "NAME::address" and "NAME://address".
func isPlainRemote(remote string) bool {
	scheme, rest, _ := strings.Cut(remote, ":")
	switch {
	case strings.HasPrefix(remote, "-"):
		return false
	case strings.ContainsAny(scheme, "/@["): // a path, or user@host:path
		return true
	case strings.HasPrefix(rest, "//"):
		return listed(scheme, nativeSchemes)
	}
	return !strings.HasPrefix(rest, ":")
}

// isRemoteGroup accepts names only: git passes each to `git fetch` as an argument.
func isRemoteGroup(names string) bool {
	for name := range strings.FieldsSeq(names) {
		if !isWord(name) || strings.HasPrefix(name, "-") {
			return false
		}
	}
	return true
}

// isProjectFile accepts a relative name, without one of git's prefixes, of a
// file that the command could read for itself.
func (s Site) isProjectFile(name string) bool {
	return filepath.IsLocal(name) && !strings.ContainsAny(name[:1], "~%:") && s.MayRead(s.workTree()+"/"+name)
}

// isSubmoduleTree accepts git's own form for a submodule: up out of .git, then down.
func (s Site) isSubmoduleTree(name string) bool {
	dir := path.Dir(s.File)
	isRelative := path.Clean(name) == name && !path.IsAbs(name)
	leavesDotGit := InsideDotGit(dir) && !InsideDotGit(path.Join(dir, name))
	return isRelative && leavesDotGit && s.MayWrite(dir+"/"+name)
}
