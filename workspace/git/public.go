package git

import "strings"

// Public reduces a user's global config to what a sandboxed git should see:
// identity, preferences, plain aliases and includes. It drops whatever may
// hold a credential, and whatever fails without the home directory, such as
// signing. A file that cannot be parsed gives nothing.
func Public(data []byte) []byte {
	entries, _ := ParseConfig(data)
	var out []byte
	header := ""
	for _, e := range entries {
		if !isPublic(e) {
			continue
		}
		if e.header != header {
			header = e.header
			out = appendHeader(out, e)
		}
		out = append(append(out, '\t'), e.Key...)
		if !e.NoValue {
			out = appendQuoted(append(out, " = "...), e.Value, escapedBytes)
		}
		out = append(out, '\n')
	}
	return out
}

func isPublic(e Entry) bool {
	const preferences = "add advice alias am apply blame branch checkout clean clone color column commit core diff " +
		"feature fetch gc grep i18n index init log merge notes pack pretty protocol pull push rebase rerere " +
		"revert stash status submodule tag versionsort worktree"
	switch {
	case isInclude(e):
		hasPassword := strings.Contains(e.Subsection, "://") && strings.Contains(e.Subsection, "@")
		return !hasPassword // in a condition on a remote's URL
	case listed(e.Section, "user author committer"):
		return listed(e.Key, "name email useconfigonly")
	case e.header == "safe":
		return true
	case e.header == "filter.lfs":
		return true // without it, git would commit large files in place of their pointers
	case listed(e.Key, "gpgsign forcesignannotated showsignature verifysignatures fsmonitor template"):
		return false // these need keys, a daemon or a file in the home directory
	case listed(e.Key, "url remote pushremote pushoption"):
		return false // these may hold a token
	}
	shape, isListed := shapeOf(e)
	if shape == projectFile || shape == submoduleTree {
		return listed(e.Key, "excludesfile attributesfile ignorerevsfile") // the first two get stand-ins
	}
	// The user's own choice of these needs no judging, and holds no credential.
	isUsersChoice := shape == todoFormat || shape == commentMark || shape == encoding || shape == off
	if shape == plainAlias {
		return isPlainAlias(e.Value) || isRemoteAlias(e.Value)
	}
	return isListed && listed(e.Section, preferences) && (isUsersChoice || shape.fits(e, Site{}))
}

// isRemoteAlias finds an alias such as "fetch --all" or "push fork", which the
// user may define though a command may not. It has no room for a URL.
func isRemoteAlias(alias string) bool {
	command, _, _ := strings.Cut(alias, " ")
	return listed(command, "fetch pull push remote") && !strings.ContainsAny(alias, "@=")
}

func appendHeader(out []byte, e Entry) []byte {
	out = append(append(out, '['), e.Section...)
	if e.header != e.Section {
		out = appendQuoted(append(out, ' '), e.Subsection, `"\`)
	}
	return append(out, "]\n"...)
}

// appendQuoted puts text in quotes, and escapes the special bytes in it.
func appendQuoted(out []byte, text, special string) []byte {
	out = append(out, '"')
	for _, c := range []byte(text) {
		if strings.IndexByte(special, c) >= 0 {
			out = append(out, '\\')
			c = escapeLetters[strings.IndexByte(escapedBytes, c)]
		}
		out = append(out, c)
	}
	return append(out, '"')
}
