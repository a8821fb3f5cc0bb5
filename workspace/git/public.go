package git

import (
	"strings"

	"lena-exec/audit/redact"
	"lena-exec/workspace/lists"
)

// WithheldProgram takes the place of a command line that may hold a credential.
// No such program exists, so git fails where it would have run the command.
const WithheldProgram = "lena-exec-withheld-setting"

// Public reduces a user's config to what a sandboxed git should see: all of
// git's own settings but those that may hold a credential. Signing and hooks
// stay, so a commit that cannot have them fails. A file that cannot be parsed gives nothing.
func Public(data []byte) []byte {
	entries, _ := ParseConfig(data)
	var out []byte
	header := ""
	for _, e := range entries {
		e, kept := publicForm(e)
		if !kept {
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

// publicForm returns a setting as commands see it, if they do.
func publicForm(e Entry) (public Entry, kept bool) {
	if bare := redact.WithoutLogins(e.Subsection); bare != e.Subsection {
		if e.Section != "url" {
			return e, false
		}
		e.Subsection, e.header = bare, "url."+bare // the rewrite holds, without its login
	}
	switch {
	case isInclude(e):
		return e, true
	case isLogin(e), isProxy(e), e.Name() == "init.templatedir":
		return e, false // each is told of; see Withheld
	case e.Section == "core" && listed(e.Key, "fsmonitor askpass"):
		return e, false // a daemon and a dialog, both outside
	case e.Section == "alias":
		return e, isPlainAlias(e.Value) || redact.IsPlainCommand(e.Value)
	case namesProgram(e):
		if redact.IsPlainCommand(e.Value) {
			return e, true
		}
		e.Value = WithheldProgram
		return e, e.Section != "pager" && e.Key != "pager" // which changes no result
	case listed(e.Section, "user author committer"):
		return e, listed(e.Key, "name email useconfigonly signingkey") && !strings.Contains(e.Value, "PRIVATE KEY")
	}
	const gitsOwn = "add advice am apply attr blame branch checkout clean clone color column commit commitgraph core " +
		"credential diff difftool extensions feature fetch filter format fsck gc gpg grep help hook http i18n index " +
		"init interactive lfs log mailinfo mailmap merge mergetool notes pack pager pretty protocol pull push rebase " +
		"receive remote repack rerere revert safe sparse splitindex ssh stash status submodule tag trailer transfer " +
		"uploadpack url versionsort worktree"
	e.Value = redact.WithoutLogins(e.Value)
	return e, listed(e.Section, gitsOwn) && !redact.LooksLikeCredential(e.Value)
}

// isLogin finds the settings by which git would tell a server who the user is.
func isLogin(e Entry) bool {
	switch e.Section {
	case "credential":
		return !listed(e.Key, "interactive usehttppath")
	case "http":
		if listed(e.Key, "cookiefile savecookies sslcert sslkey proxysslcert proxysslkey") {
			return true
		}
	}
	return holdsCredential(e) || (e.Key == "pushoption" && !redact.IsPlainCommand(e.Value))
}

func isProxy(e Entry) bool { return e.Key == "proxy" && e.Value != "" }

// Withheld says what of the user's configuration does not hold for commands. Each list has names of settings.
type Withheld struct {
	Logins   []string // for servers
	Commands []string // aliases, and programs that git runs
	Proxy    bool
	Template bool // init.templateDir: a command may not install hooks
	Signs    bool // nothing is missing, but commits or tags need a key
}

// IsEmpty reports whether there is nothing to tell.
func (w Withheld) IsEmpty() bool {
	return len(w.Logins)+len(w.Commands) == 0 && !w.Proxy && !w.Template && !w.Signs
}

func (w *Withheld) add(entries []Entry) {
	for _, e := range entries {
		public, kept := publicForm(e)
		name := e.Section + "." + e.Key // a subsection may hold a token
		isFetched := listed(e.Section, "credential http url remote lfs")
		switch {
		case isProxy(e):
			w.Proxy = true
		case name == "init.templatedir":
			w.Template = true
		case listed(e.Key, "gpgsign signingkey"):
			w.Signs = true
		case kept && public == e:
		case e.Section == "alias", public.Value == WithheldProgram:
			w.Commands = lists.AppendNew(w.Commands, name)
		case isFetched && !listed(name, "credential.username"):
			w.Logins = lists.AppendNew(w.Logins, name)
		}
	}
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
