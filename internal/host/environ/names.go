package environ

import (
	"strings"

	"lena-exec/audit/redact"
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
	case "SSH_AUTH_SOCK", "SSH_AGENT_PID", "GPG_AGENT_INFO", "GNOME_KEYRING_CONTROL", "KRB5CCNAME", // agents with keys
		"SSH_ASKPASS", "GIT_ASKPASS", "SUDO_ASKPASS", // helpers that hand out passwords
		// Container engines and clusters.
		"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CERT_PATH", "CONTAINER_HOST", "CONTAINERD_ADDRESS", "BUILDKIT_HOST",
		"KUBECONFIG",
		// Files that later steps of a CI job obey.
		"GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_STEP_SUMMARY",
		// Services that hand out tokens.
		"ACTIONS_ID_TOKEN_REQUEST_URL", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
		// The desktop.
		"DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "NOTIFY_SOCKET",
		// Terminals and editors that take commands.
		"TMUX", "STY", "KITTY_LISTEN_ON", "WEZTERM_UNIX_SOCKET", "NVIM", "VSCODE_IPC_HOOK_CLI", "VSCODE_GIT_IPC_HANDLE":
		return true
	}
	return false
}

func isCredential(name, value string) bool {
	return value != "" &&
		(hasCredentialName(name, value) || redact.LooksLikeCredential(value) || carriesCredential(name, value))
}

func hasCredentialName(name, value string) bool {
	return redact.NamesCredential(name) && !isLocation(name, value) && !isSwitch(value)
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
