# What a project's "fetch" section can call. It starts in an empty directory, which becomes the project's tree.
# $CACHE holds what projects share.
set -euo pipefail

# from_npm NAME@VERSION
from_npm() {
	local archive
	archive=$(npm pack --silent "$1")
	tar -xf "$archive" --strip-components=1
	rm "$archive"
}

# npm_install NAME@VERSION... installs the project's dependencies, with these in place of its linters and the like.
# The date pins the indirect ones.
npm_install() {
	npm pkg delete devDependencies
	npm install --save-dev --before=2025-06-01 --ignore-scripts --no-audit --no-fund --loglevel=error "$@"
}

# from_go MODULE@VERSION. The standard packages that it needs are compiled once, into a cache that every run starts from.
from_go() {
	go mod download "$1"
	cp -r --no-preserve=mode "$(go env GOMODCACHE)/$1/." .
	go mod vendor
	go list -deps -test -f '{{if .Standard}}{{.ImportPath}}{{end}}' ./... |
		GOCACHE=$CACHE/go-build GOFLAGS=-trimpath CGO_ENABLED=0 xargs go build
}

# from_debian PACKAGE VERSION unpacks the authors' own archive of that version.
from_debian() {
	local downloads
	downloads=$(mktemp -d)
	(
		flock 9
		[[ -e $CACHE/apt/updated ]] || update_source_lists
		(cd "$downloads" && private_apt source --tar-only --only-source "$1") || {
			rm "$CACHE/apt/updated" # the lists may be out of date
			exit 1
		}
	) 9>"$CACHE/apt.lock"
	tar -xf "$downloads/$1_$2".orig.tar.* --strip-components=1 --no-same-owner
	rm -r "$downloads"
}

# The machine's own Debian mirror, with lists of our own, so that its apt state stays as it is.
update_source_lists() {
	mkdir -p "$CACHE"/apt/{lists/partial,parts}
	apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' \
		"Release: $(. /etc/os-release && echo "$VERSION_CODENAME")" 'Component: main' | sort -u >"$CACHE/apt/sources.list"
	private_apt update
	touch "$CACHE/apt/updated"
}

private_apt() {
	apt-get -qq -o Dir::Etc::SourceList="$CACHE/apt/sources.list" -o Dir::Etc::SourceParts="$CACHE/apt/parts" \
		-o Dir::State::Lists="$CACHE/apt/lists" -o Dir::Cache="$CACHE/apt" "$@"
}

# debian_crates has Cargo take dependencies from Debian's librust packages.
debian_crates() {
	mkdir .cargo
	printf '%s\n' '[source.crates-io]' 'replace-with = "debian"' \
		'[source.debian]' 'directory = "/usr/share/cargo/registry"' >.cargo/config.toml
}
