package workspace

import "lena-exec/workspace/content"

// systemSecrets are hidden even if their mode lets every account read them.
var systemSecrets = []Pattern{
	{Glob: "/etc/passwd", Reason: "the machine's accounts"},
	{Glob: "/etc/passwd-", Reason: "the machine's accounts"},
	{Glob: "/etc/shadow*", Reason: "password hashes"},
	{Glob: "/etc/gshadow*", Reason: "password hashes"},
	{Glob: "/etc/sudoers*", Reason: "who may become root"},
	{Glob: "/etc/sudoers.d/**", Reason: "who may become root"},
	{Glob: "/etc/ssh/*_key", Reason: "the host's SSH keys"},
	{Glob: "/etc/ssl/private/**", Reason: "TLS keys"},
	{Glob: "/etc/pki/*/private/**", Reason: "TLS keys"},
	{Glob: "/etc/krb5.keytab", Reason: "the host's Kerberos keys"},
	{Glob: "/etc/environment", Reason: "variables for every login, often tokens"},
	{Glob: "/etc/apt/auth.conf*", Reason: "apt's passwords"},
	{Glob: "/etc/apt/auth.conf.d/**", Reason: "apt's passwords"},
	{Glob: "/etc/kubernetes/**", Reason: "cluster credentials"},
	{Glob: "/etc/rancher/**", Reason: "cluster credentials"},
	{Glob: "/etc/wireguard/**", Reason: "VPN keys"},
	{Glob: "/etc/secret*/**", Reason: "mounted secrets"},
	{Glob: "/etc/credstore*/**", Reason: "systemd's credentials"},
	{Glob: "/run/credentials/**", Reason: "systemd's credentials"},
	{Glob: "/run/secrets/**", Reason: "a container's secrets"},
	{Glob: "/var/run/secrets/**", Reason: "a container's secrets"},
	// A ConfigMap is mounted in the same way as a secret, so only the content tells a CA bundle apart.
	{Glob: "/**/..20*/**", Reason: "Kubernetes' mounts, named after a time", holding: content.NotPlainlyPublic},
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
		".lesshs?", // less writes .lesshsQ first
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
		".config/dlv/**",
		".config/go/telemetry/**",
		".config/configstore/**",
		".cargo/.*",
		"**/shims/.*",
		"/**/__pycache__/**",
		"/**/hsperfdata_*/**",
		"/**/caches/modules-2/**",
		"/var/cache/**",
		"/run/user/*/gnupg/**",
		"/run/utmp",
		"/dev/console",
		"/dev/pts/*",
	}
)

// devices give and take nothing of worth. The broker decides which terminals.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx"}
