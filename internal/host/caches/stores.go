package caches

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"strings"

	"lena-exec/internal/host/environ"
)

// store is one of the user's directories of downloads, and how to mirror it.
type store struct {
	source, place string
	treat         func(name string, isDir bool) treatment // name is relative to source
	signal        string                                  // a directory in source that every download changes, if any
	newest        int                                     // mirror only so many files, if not zero
}

type treatment uint8

const (
	skip      treatment = iota
	descend             // into a directory
	link                // what the tool only reads, or replaces by renaming
	duplicate           // what it changes in place
	borrow              // a git repository's objects; libgit2 passes over symlinks there
)

type family uint8

const (
	none family = iota
	golang
	rust
	npm
	node
	yarn
	maven
	gradle
)

func familyOf(program string) family {
	switch program {
	case "go":
		return golang
	case "cargo":
		return rust
	case "npm", "npx", "npm-cli.js", "npx-cli.js":
		return npm
	case "node":
		return node
	case "yarn", "yarnpkg", "yarn.js":
		return yarn
	case "mvn", "mvnw":
		return maven
	case "gradle", "gradlew":
		return gradle
	}
	return none
}

// user finds the directories of the user's own tools.
type user struct {
	home string
	env  []string
}

// dir returns "" if neither the variable nor the home directory is there.
func (u user) dir(variable, underHome string) string {
	if dir := environ.Get(u.env, variable); filepath.IsAbs(dir) {
		return dir
	}
	return below(u.home, underHome)
}

func below(dir, name string) string {
	if !filepath.IsAbs(dir) {
		return ""
	}
	return dir + "/" + name
}

func (u user) stores(f family) []store {
	xdg := u.dir("XDG_CACHE_HOME", ".cache")
	switch f {
	case golang:
		settings := strings.Split(readSettings(u.goSettings()), "\n")
		goEnv := func(name string) string { return cmp.Or(environ.Get(u.env, name), environ.Get(settings, name)) }
		gopath, _, _ := strings.Cut(cmp.Or(goEnv("GOPATH"), below(u.home, "go")), ":")
		return []store{
			{
				source: below(cmp.Or(goEnv("GOMODCACHE"), below(gopath, "pkg/mod")), "cache/download"),
				place:  "go/pkg/mod/cache/download",
				treat:  goDownload,
			},
			{source: below(gopath, "pkg/sumdb"), place: "go/pkg/sumdb", treat: gitOrCopy},
			{source: cmp.Or(goEnv("GOBIN"), below(gopath, "bin")), place: "go/bin", treat: linkAt(1)},
		}
	case rust:
		cargo := u.dir("CARGO_HOME", ".cargo")
		return []store{
			{source: below(cargo, "registry/cache"), place: "cargo/registry/cache", treat: linkAt(2)},
			{source: below(cargo, "registry/index"), place: "cargo/registry/index", treat: gitOrCopy},
			{source: below(cargo, "git/db"), place: "cargo/git/db", treat: gitOrCopy},
		}
	case npm:
		cache := cmp.Or(environ.Get(u.env, "NPM_CONFIG_CACHE"), u.dir("npm_config_cache", ".npm"))
		// Each file takes a directory or two as well, and an old cache has 100,000.
		return []store{
			{source: below(cache, "_cacache"), place: "npm/_cacache", treat: npmEntry, signal: "tmp", newest: 20_000},
		}
	case node:
		return []store{
			{
				source: cmp.Or(environ.Get(u.env, "COREPACK_HOME"), below(xdg, "node/corepack")),
				place:  "xdg/node/corepack",
				treat:  corepackEntry,
			},
			{source: below(xdg, "ms-playwright"), place: "xdg/ms-playwright", treat: linkAt(1)},
		}
	case yarn:
		return []store{
			{source: cmp.Or(environ.Get(u.env, "YARN_CACHE_FOLDER"), below(xdg, "yarn")), place: "xdg/yarn", treat: linkAt(2)},
			{source: below(u.dir("YARN_GLOBAL_FOLDER", ".yarn/berry"), "cache"), place: "yarn/cache", treat: linkAt(1)},
		}
	case maven:
		repository := below(u.home, ".m2/repository")
		return []store{
			{source: repository, place: "maven/.m2/repository", treat: mavenEntry(repository)},
			{
				source: below(u.dir("MAVEN_USER_HOME", ".m2"), "wrapper/dists"),
				place:  "maven/.m2/wrapper/dists",
				treat:  linkAt(2),
			},
		}
	case gradle:
		return []store{
			{
				source: below(u.dir("GRADLE_USER_HOME", ".gradle"), "wrapper/dists"),
				place:  "gradle/wrapper/dists",
				treat:  linkAt(3),
			},
		}
	}
	return nil
}

// linkAt links whatever lies at that depth, apart from locks and scratch space.
func linkAt(depth int) func(string, bool) treatment {
	return func(name string, isDir bool) treatment {
		switch {
		case isScratch(name) || strings.HasPrefix(path.Base(name), "."):
			return skip
		case strings.Count(name, "/")+1 == depth:
			return link
		case isDir:
			return descend
		}
		return skip
	}
}

func isScratch(name string) bool {
	switch path.Ext(name) {
	case ".lock", ".lck", ".tmp", ".part", ".partial":
		return true
	}
	return false
}

// goDownload leaves unpacking to go, which checks each module against go.sum.
// Setting GOPROXY to the user's cache instead would miss private modules, and
// make @latest mean the latest that the user happens to have.
func goDownload(name string, isDir bool) treatment {
	switch {
	case isDir:
		return descend
	case isScratch(name) || path.Base(name) == "list":
		return skip
	case path.Ext(name) == ".ziphash":
		return duplicate
	}
	return link
}

func gitOrCopy(name string, isDir bool) treatment {
	switch {
	case isDir && path.Base(name) == "objects":
		return borrow
	case isDir && path.Base(name) != "hooks":
		return descend
	case isDir || isScratch(name):
		return skip
	}
	return duplicate
}

func npmEntry(name string, isDir bool) treatment {
	isIndex := strings.HasPrefix(name, "index-")
	switch {
	case !isIndex && !strings.HasPrefix(name, "content-"):
		return skip
	case isDir:
		return descend
	case isIndex:
		return duplicate
	}
	return link
}

func corepackEntry(name string, isDir bool) treatment {
	if name == "lastKnownGood.json" {
		return duplicate
	}
	return linkAt(3)(name, isDir)
}

func mavenEntry(repository string) func(string, bool) treatment {
	return func(name string, isDir bool) treatment {
		switch base := path.Base(name); {
		case isDir:
			return descend
		// These tie an artifact to the mirror named in settings.xml, which commands cannot read.
		case base == "_remote.repositories" || path.Ext(base) == ".lastUpdated" || isScratch(name):
			return skip
		case strings.HasPrefix(base, "maven-metadata") || base == "resolver-status.properties":
			return duplicate
		}
		// mvn install overwrites in place what it installed before.
		if _, err := os.Lstat(path.Join(repository, name, "../../maven-metadata-local.xml")); err == nil {
			return duplicate
		}
		return link
	}
}

func (u user) goSettings() string {
	return cmp.Or(environ.Get(u.env, "GOENV"), below(u.dir("XDG_CONFIG_HOME", ".config"), "go/env"))
}

// Readable returns the user's downloads that commands must be
// able to read for Seed to be of use. Some may not exist.
func Readable(home string, env []string) []string {
	u := user{home, env}
	paths := []string{below(u.dir("GRADLE_USER_HOME", ".gradle"), "caches/modules-2")}
	for f := golang; f <= gradle; f++ {
		for _, s := range u.stores(f) {
			paths = append(paths, s.source)
		}
	}
	return paths
}
