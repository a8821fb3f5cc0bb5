package manifest

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"lena-exec/audit/redact"
	"lena-exec/internal/egress"
	"lena-exec/workspace"
)

var credentialsField = &field{
	name:     "credentials",
	kind:     collection,
	doc:      "Secrets that commands use through a placeholder, each under its variable's name.",
	mistaken: []string{"credential", "secrets", "tokens"},
	entry: &field{kind: section, short: "hosts", fields: []*field{
		{name: "hosts", kind: hostEntry, layering: widens, doc: "The hosts that get the value.", mistaken: []string{"host"}},
		{
			name:     "command",
			kind:     text,
			layering: replaces,
			doc:      "A program outside the workspace that prints the value, and its arguments.",
			mistaken: []string{"run", "cmd"},
		},
		{name: "file", kind: path, doc: "A file outside the workspace that holds the value.", mistaken: []string{"path"}},
		{
			name:     "headers",
			kind:     text,
			layering: widens,
			doc:      "Request headers that carry it, besides Authorization and the other usual ones.",
			mistaken: []string{"header"},
		},
	}},
}

// applyCredential takes a setting whose key goes on with NAME and, unless it only
// says that NAME is there, one of a credential's keys.
func (b *builder) applyCredential(list *[]egress.Credential, key []string, s Setting) {
	name := key[0]
	if !isVariableName(name) {
		b.fail(s.Origin, s.Name(), ": a credential is named like a variable; use letters, digits and _")
	}
	i := slices.IndexFunc(*list, func(c egress.Credential) bool { return c.Name == name })
	if i < 0 {
		i, *list = len(*list), append(*list, egress.Credential{Name: name})
		b.Env.Reserved = append(b.Env.Reserved, name)
	}
	if len(key) == 1 {
		b.checkCredential(s)
		return
	}
	switch c := &(*list)[i]; key[1] {
	case "hosts":
		c.Hosts = b.checked(s, egress.ValidateCredentialHost)
	case "command":
		if c.Command = s.texts(); len(c.Command) == 0 || c.Command[0] == "" {
			b.fail(s.Origin, s.Name(), ` names no program; write it like [gh, auth, token]`)
		}
	case "file":
		c.File = strings.Join(b.each(s, b.credentialFile), "")
		b.Paths.Sealed = append(b.Paths.Sealed, c.File)
	case "headers":
		c.Headers = b.each(s, func(v Value) (string, string) {
			if !httpguts.ValidHeaderFieldName(v.Text) {
				return "", "is not a header's name"
			}
			return v.Text, ""
		})
	}
}

// credentialFile refuses a place where a command could put the attacker's token.
func (b *builder) credentialFile(v Value) (path, problem string) {
	path, problem = b.realPath(v)
	if slices.ContainsFunc(b.writable, func(dir string) bool { return workspace.Within(path, dir) }) {
		return "", "lies where commands can write; keep a credential's file outside the workspace"
	}
	return path, problem
}

func (b *builder) checkCredential(s Setting) {
	has := func(key string) bool { return settings(b.Settings).find(append(slices.Clip(s.Key), key)...) != nil }
	switch {
	case !has("hosts"):
		b.fail(s.Origin, s.Name(), ` does not say who gets it; add "hosts: [api.example.com]"`)
	case has("command") && has("file"):
		b.fail(s.Origin, s.Name(), " has both a command and a file; keep one")
	}
}

// CredentialFlag reads the NAME=HOST of --credential. Its errors do not quote the
// text, since NAME=VALUE is an easy slip.
func CredentialFlag(text string) (name, host string, _ error) {
	name, host, _ = strings.Cut(text, "=")
	if !isVariableName(name) || egress.ValidateCredentialHost(host) != nil || redact.LooksLikeCredential(host) {
		return "", "", errors.New("--credential takes NAME=HOST[:PORT], as in API_TOKEN=api.example.com")
	}
	return name, host, nil
}

// credentialSettings are the --credential flags, with one setting for each name.
func credentialSettings(flags []string) (all settings, _ error) {
	for _, flag := range flags {
		name, host, err := CredentialFlag(flag)
		if err != nil {
			return nil, err
		}
		all = all.under(settings{says("--credential", "credentials."+name+".hosts", host)})
	}
	return all, nil
}
