package environ

import (
	"strings"

	"lena-exec/audit"
)

// isBasic is the short list that passes under every policy: what programs need
// to find themselves and to speak the user's language.
func isBasic(name string) bool {
	switch name {
	case "PATH", "HOME", "USER", "LOGNAME", "SHELL", "PWD", "TMPDIR", "TZ", "LANG", "LANGUAGE",
		"TERM", "COLORTERM", "COLUMNS", "LINES", "NO_COLOR", "CI", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "GIT_CONFIG_GLOBAL",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
		"GOROOT", "GOPATH", "GOMODCACHE", "JAVA_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "CARGO_HOME",
		"PYENV_ROOT", "PYENV_VERSION", "VIRTUAL_ENV", "CONDA_PREFIX", "NVM_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR",
		"LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME":
		return true
	}
	return false
}

// leadsOut lists variables that point at something outside the sandbox. The
// sandbox refuses those places anyway; without the variable, programs do not try.
func leadsOut(name string) bool {
	switch name {
	case "SSH_AUTH_SOCK",
		"SSH_AGENT_PID",
		"GPG_AGENT_INFO",
		"GNOME_KEYRING_CONTROL",
		"KRB5CCNAME", // agents that sign and decrypt
		"SSH_ASKPASS",
		"GIT_ASKPASS",
		"SUDO_ASKPASS", // helpers that hand out passwords
		"DOCKER_HOST",
		"DOCKER_CONTEXT",
		"DOCKER_CERT_PATH",
		"CONTAINER_HOST",
		"CONTAINERD_ADDRESS",
		"BUILDKIT_HOST",
		"KUBECONFIG",
		"GITHUB_ENV",
		"GITHUB_PATH",
		"GITHUB_OUTPUT",
		"GITHUB_STATE",
		"GITHUB_STEP_SUMMARY", // files that later steps obey
		"ACTIONS_ID_TOKEN_REQUEST_URL",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
		"DBUS_SESSION_BUS_ADDRESS",
		"DISPLAY",
		"WAYLAND_DISPLAY",
		"XAUTHORITY",
		"XDG_RUNTIME_DIR",
		"NOTIFY_SOCKET", // the desktop
		"TMUX",
		"STY",
		"KITTY_LISTEN_ON",
		"WEZTERM_UNIX_SOCKET",
		"NVIM",
		"VSCODE_IPC_HOOK_CLI",
		"VSCODE_GIT_IPC_HANDLE": // terminals that take commands
		return true
	}
	return false
}

func isCredential(name, value string) bool {
	return value != "" &&
		((hasCredentialName(name) && !isLocation(name, value) && !isSwitch(value)) || audit.LooksLikeCredential(value))
}

// hasCredentialName goes by whole words, so that AUTHOR is not AUTH and TOKENIZERS is not TOKEN.
func hasCredentialName(name string) bool {
	if name == "PWD" || name == "OLDPWD" || strings.HasPrefix(name, "BASH_FUNC_") {
		return false
	}
	words := nameWords(name)
	for i, word := range words {
		if isCredentialWord(word, words[:i]) && !describesCredential(words[i+1:]) {
			return true
		}
	}
	return false
}

// nameWords splits at punctuation, digits and camelCase, and gives upper case.
func nameWords(name string) []string {
	words := make([]string, 0, 8)
	start := 0
	for i := 0; i <= len(name); i++ {
		isLetter := i < len(name) && name[i]|0x20 >= 'a' && name[i]|0x20 <= 'z'
		if isLetter && (i == start || name[i] >= 'a' || name[i-1] < 'a') {
			continue
		}
		if i > start {
			words = append(words, strings.ToUpper(name[start:i]))
		}
		if start = i; !isLetter {
			start++
		}
	}
	return words
}

func isCredentialWord(word string, before []string) bool {
	previous := ""
	if len(before) > 0 {
		previous = before[len(before)-1]
	}
	switch word {
	case "KEY", "KEYS":
		switch previous {
		case "CONFIG", "PUBLIC", "PUB", "PUBLISHABLE", "CACHE", "SORT", "PRIMARY", "PARTITION", "PROJECT", "ROUTING", "GPG":
			return false // GPG_KEY is a fingerprint in Docker's official images
		}
		return true
	case "TOKENS", "TOKEN":
		return previous != "MAX" && previous != "OUTPUT" && previous != "THINKING" && previous != "INPUT"
	case "SESSION":
		return previous == "OP" || previous == "BW" // unlocked password managers
	case "STRING", "STRINGS", "STR":
		return previous == "CONNECTION" || previous == "CONN"
	case "PASS",
		"PW",
		"PWD",
		"PAT",
		"PSK",
		"PIN",
		"AUTH",
		"OAUTH",
		"AUTHORIZATION",
		"BEARER",
		"JWT",
		"CREDS",
		"COOKIE",
		"COOKIES",
		"DSN",
		"SALT",
		"PEPPER",
		"MNEMONIC",
		"WEBHOOK",
		"SSHPASS",
		"PGPASS",
		"DBPASS",
		"OTP",
		"TOTP",
		"CONNECTIONSTRING",
		"CONNECTIONSTRINGS":
		return word != "PIN" || previous != "AUTO"
	}
	// These are also written without a separator: PGPASSWORD, NPMTOKEN.
	for _, ending := range [...]string{
		"TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWORDS", "PASSWD", "PASSPHRASE", "PASSCODE", "CREDENTIAL", "CREDENTIALS",
		"APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY", "PRIVKEY", "AUTHKEY", "SSHKEY", "MASTERKEY", "LICENSEKEY",
	} {
		if strings.HasSuffix(word, ending) {
			return true
		}
	}
	return false
}

// describesCredential says whether the words after a credential's make the
// variable a fact about it: TOKEN_LIMIT, AUTH_ENABLED, PASSWORD_MIN_LENGTH.
func describesCredential(after []string) bool {
	if len(after) == 0 {
		return false
	}
	switch after[len(after)-1] {
	case "LIMIT",
		"COUNT",
		"LENGTH",
		"SIZE",
		"TTL",
		"TIMEOUT",
		"EXPIRY",
		"EXPIRATION",
		"LIFETIME",
		"ENABLED",
		"DISABLED",
		"REQUIRED",
		"TYPE",
		"MODE",
		"METHOD",
		"ALGORITHM",
		"PROVIDER",
		"PROVIDERS",
		"BACKEND",
		"HELPER",
		"NAME",
		"PREFIX",
		"DOMAIN",
		"HOST",
		"PORT",
		"ISSUER",
		"AUDIENCE",
		"ENV",
		"THROUGH":
		return true
	}
	return false
}

// isLocation says whether the value only tells where a credential is kept or
// asked for. The path and network policies decide whether it can be reached.
func isLocation(name, value string) bool {
	name = strings.ToUpper(name)
	switch name[strings.LastIndexByte(name, '_')+1:] {
	case "DIR", "HOME", "DIRECTORY", "PATH":
		return strings.HasPrefix(value, "/") || strings.HasPrefix(value, "./")
	case "URL", "URI", "ENDPOINT":
		return strings.HasPrefix(value, "http") && !strings.ContainsAny(value, "?@") && !strings.Contains(name, "HOOK") &&
			!strings.Contains(name, "SECRET")
	}
	return false
}

func isSwitch(value string) bool {
	switch strings.ToLower(value) {
	case "0", "1", "true", "false", "yes", "no", "on", "off":
		return true
	}
	return false
}
