package workspace

import (
	"bytes"
	"strings"
)

// Pattern is one entry of a built-in table. Globs are in lower case, without braces.
type Pattern struct {
	Glob   string
	Reason string

	unless  func(name string) bool    // lifts the pattern by file name
	holding func(content []byte) bool // narrows the pattern by content
}

// SecretFiles are never read, changed or deleted, whatever the manifest says.
// They name files, not directories, and none inside installed dependencies.
var SecretFiles = []Pattern{
	{Glob: "**/.env", Reason: "environment file"},
	{Glob: "**/.env.*", Reason: "environment file, unless an example, sample or template", unless: isExample},
	{Glob: "**/.env~", Reason: "an editor's copy of an environment file"},
	{Glob: "**/.envrc", Reason: "direnv's environment file"},
	{Glob: "**/.dev.vars", Reason: "Wrangler's environment file"},
	{Glob: "**/.netrc", Reason: "host passwords"},
	{Glob: "**/_netrc", Reason: "host passwords"},
	{Glob: "**/id_rsa*", Reason: "SSH private key", unless: isPublicKey},
	{Glob: "**/id_dsa*", Reason: "SSH private key", unless: isPublicKey},
	{Glob: "**/id_ecdsa*", Reason: "SSH private key", unless: isPublicKey},
	{Glob: "**/id_ed25519*", Reason: "SSH private key", unless: isPublicKey},
	{Glob: "**/.ssh/*", Reason: "SSH keys", unless: isPublicKey},
	{Glob: "**/*.key", Reason: "private key", unless: isPublicKey},
	{Glob: "**/*key.pem", Reason: "private key", unless: isPublicKey},
	{Glob: "**/*private*.pem", Reason: "private key"},
	{Glob: "**/*.pem", Reason: "if it holds a private key", holding: holdsPrivateKey},
	{Glob: "**/*.ppk", Reason: "PuTTY private key"},
	{Glob: "**/*.p12", Reason: "key store"},
	{Glob: "**/*.pfx", Reason: "key store"},
	{Glob: "**/*.jks", Reason: "key store"},
	{Glob: "**/credentials", Reason: "AWS, Cargo and RubyGems credentials"},
	{Glob: "**/*credentials.json", Reason: "cloud credentials"},
	{Glob: "**/credentials.toml", Reason: "Cargo's tokens"},
	{Glob: "**/service?account*.json", Reason: "cloud credentials"},
	{Glob: "**/.git-credentials", Reason: "git's stored passwords"},
	{Glob: "**/.npmrc", Reason: "if it holds a token", holding: holdsNpmToken},
	{Glob: "**/.pypirc", Reason: "package index passwords"},
	{Glob: "**/.pgpass", Reason: "database passwords"},
	{Glob: "**/.my.cnf", Reason: "database passwords"},
	{Glob: "**/.htpasswd", Reason: "password hashes"},
	{Glob: "**/.vault-token", Reason: "Vault token"},
	{Glob: "**/.docker/config.json", Reason: "registry logins"},
	{Glob: "**/.kube/config", Reason: "cluster credentials"},
	{Glob: "**/kubeconfig", Reason: "cluster credentials"},
	{Glob: "**/*.tfstate", Reason: "Terraform state holds secrets in the clear"},
	{Glob: "**/*.tfstate.backup", Reason: "Terraform state holds secrets in the clear"},
	{Glob: "**/.secrets", Reason: "named as secrets"},
	{Glob: "**/*_secret*", Reason: "named as a secret, unless source code", unless: isSourceCode},
}

// dependencies hold other people's published files, whose names mislead.
var dependencies = []string{
	"**/node_modules/**",
	"**/site-packages/**",
	"**/dist-packages/**",
	"**/vendor/**",
	"**/pkg/mod/**",
	"**/registry/src/**",
	"**/.yarn/cache/**",
	"**/.yarn/unplugged/**",
	// Branches and worktrees are named freely.
	"**/.git/**/refs/**",
	"**/.git/worktrees/**",
	"/usr/lib*/**",
	"/usr/share/**",
	"/usr/include/**",
	"/usr/local/lib/**",
	"/usr/local/go/**",
	"/nix/store/**",
	"/sys/**",
}

// systemSecrets are hidden even if their mode lets every account read them.
var systemSecrets = []string{
	"/etc/passwd", "/etc/passwd-", "/etc/shadow*", "/etc/gshadow*", "/etc/sudoers*", "/etc/sudoers.d/**",
	"/etc/ssh/*_key", "/etc/ssl/private/**", "/etc/pki/*/private/**", "/etc/krb5.keytab", "/etc/environment",
	"/etc/apt/auth.conf*", "/etc/apt/auth.conf.d/**", "/etc/kubernetes/**", "/etc/rancher/**", "/etc/wireguard/**",
	"/etc/secret*/**", "/etc/credstore*/**", "/run/secrets/**", "/run/credentials/**", "/var/run/secrets/**",
	// Kubernetes mounts each secret's files in a directory named after a time.
	"/**/..20*/**",
}

// Programs try these places outside the workspace unasked. Globs are relative
// to the home directory unless they start with "/".
var (
	readProbes = []string{
		".*rc",
		".*profile",
		".bash_*",
		".python-version",
		".tool-versions",
		".terminfo/**",
		".editorconfig",
		".ignore",
		".pydistutils.cfg",
		".pip/**",
		".yarnrc.yml",
		".local/share/**",
		".config/go/**",
		".config/pip/**",
		".config/git/**",
		".config/uv/**",
		".cargo/config*",
		".ssh/config",
		".ssh/known_hosts*",
		"/**/.gitignore",
		"/**/.editorconfig",
		"/sys/**",
		"/var/log/*tmp",
		"/var/log/lastlog",
		"/run/systemd/**",
		"/run/mount/**",
		"/etc/environment",
	}
	// These they would also write: caches, histories and locks.
	writeProbes = []string{
		".*history*",
		".lesshst",
		".viminfo",
		".wget-hsts",
		".npm/**",
		".java/**",
		".cache/**",
		".local/state/**",
		".config",
		".local",
		".pki/**",
		".config/procps/**",
		".config/go/telemetry/**",
		".config/configstore/**",
		".cargo/.*",
		"**/shims/.*",
		"/**/__pycache__/**",
		"/**/hsperfdata_*/**",
		"/**/caches/modules-2/**",
		"/var/cache/**",
		"/run/utmp",
		"/dev/console",
		"/dev/pts/*",
	}
)

// devices give and take nothing of worth. The broker decides which terminals.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx"}

func isExample(name string) bool {
	return hasSuffixWord(
		name,
		func(word string) bool { return word == "example" || word == "sample" || word == "template" },
	)
}

func isPublicKey(name string) bool {
	return strings.HasSuffix(name, ".pub") || strings.HasPrefix(name, "pub") || name == "known_hosts" || isSourceCode(name)
}

// isSourceCode also covers what compilers make of source files.
func isSourceCode(name string) bool {
	return hasSuffixWord(name, func(word string) bool {
		switch word {
		case "c", "h", "cc", "cpp", "cxx", "hpp", "m", "mm", "s", "o", "a", "so", "d", "gcda", "gcno",
			"go", "rs", "rlib", "rmeta", "zig", "swift", "cs", "fs", "vb", "java", "class", "kt", "kts", "scala", "groovy", "clj",
			"py", "pyi", "pyc", "pyx", "rb", "erb", "php", "pl", "pm", "lua", "r", "jl", "sh", "bash", "zsh", "ps1", "bats",
			"js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "svelte", "dart", "css", "scss", "html", "snap",
			"ex", "exs", "erl", "beam", "hs", "ml", "mli", "nim", "sql", "proto", "graphql", "tf", "md", "mdx", "rst":
			return true
		}
		return false
	})
}

// hasSuffixWord tries each part of name that follows a dot.
func hasSuffixWord(name string, matches func(string) bool) bool {
	_, suffixes, _ := strings.Cut(name, ".")
	for word := range strings.SplitSeq(suffixes, ".") {
		if matches(word) {
			return true
		}
	}
	return false
}

func holdsPrivateKey(content []byte) bool { return bytes.Contains(content, []byte("PRIVATE KEY")) }

// holdsNpmToken passes a file that only refers to a variable.
func holdsNpmToken(content []byte) bool {
	for line := range strings.Lines(strings.ToLower(string(content))) {
		key, value, _ := strings.Cut(line, "=")
		credential := strings.Contains(key, "_auth") || strings.Contains(key, "_password") ||
			(strings.Contains(value, "://") && strings.Contains(value, "@"))
		if credential && !strings.Contains(value, "${") {
			return true
		}
	}
	return false
}
