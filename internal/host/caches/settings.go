package caches

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"lena-exec/internal/host/environ"
	"lena-exec/workspace"
)

// PlaceSettings puts the user's settings where a tool whose directory was moved looks for
// them. What a command has changed there, as with `go env -w`, stays until the user's change.
func PlaceSettings(paths *workspace.Spec, name, text string) {
	seeding.Lock()
	defer seeding.Unlock()
	private, err := os.OpenRoot(paths.Cache)
	if err != nil {
		return
	}
	defer func() { _ = private.Close() }()
	original := "placed/" + name
	if _, err := private.Lstat(name); err == nil && readIn(private, original, maxStampSize) == text {
		return
	}
	if replace(private, name, strings.NewReader(text)) == nil {
		_ = replace(private, original, strings.NewReader(text)) // else it is only placed again
	}
}

// publicKeyFiles are all that gpg needs of its directory if an agent holds the secret keys.
var publicKeyFiles = []string{"pubring.kbx", "pubring.gpg", "trustdb.gpg", "common.conf", "public-keys.d/pubring.db"}

// PublicKeys returns the user's files that commands must be able to read for SeedGnuPG to be of use.
func PublicKeys(home string, env []string) (files []string) {
	for _, name := range publicKeyFiles {
		files = append(files, below(user{home, env}.dir("GNUPGHOME", ".gnupg"), name))
	}
	return files
}

// gpgAgentVariable tells the supervisor which socket was granted.
const gpgAgentVariable = "LENA_GPG_AGENT"

// GnuPGAgent returns the one of the granted sockets that is gpg's agent, or "".
func GnuPGAgent(sockets []string) string {
	for _, socket := range sockets {
		if name := path.Base(socket); name == "S.gpg-agent" || name == "S.gpg-agent.extra" {
			return socket
		}
	}
	return ""
}

// GnuPGHome returns the variables that send gpg to a directory of the commands' own, if its
// agent is granted: gpg writes locks beside its keys. It lies in tempDir, since a socket's path must be short.
func GnuPGHome(sockets []string, tempDir string) []string {
	if socket := GnuPGAgent(sockets); socket != "" && tempDir != "" {
		return []string{"GNUPGHOME=" + tempDir + "/gnupg", gpgAgentVariable + "=" + socket}
	}
	return nil
}

// SeedGnuPG fills that directory with the user's public keys and a link to the agent.
func SeedGnuPG(paths *workspace.Spec, usersEnv, commandsEnv []string) {
	socket, tempDir := environ.Get(commandsEnv, gpgAgentVariable), path.Dir(environ.Get(commandsEnv, "GNUPGHOME"))
	if socket == "" || !slices.Contains(paths.Private, tempDir) {
		return
	}
	seeding.Lock()
	defer seeding.Unlock()
	private, err := os.OpenRoot(tempDir)
	if err != nil {
		return
	}
	defer func() { _ = private.Close() }()
	if err := private.Mkdir("gnupg", 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return
	}
	// What goes wrong from here on, gpg reports as a missing key or agent.
	for i, source := range PublicKeys(paths.Home, usersEnv) {
		if source = seedable(paths, source); source != "" {
			_ = place(private, source, "gnupg/"+publicKeyFiles[i], duplicate)
		}
	}
	const agent = "gnupg/S.gpg-agent"
	if target, _ := private.Readlink(agent); target != socket {
		_ = private.Remove(agent)
		_ = private.Symlink(socket, agent)
	}
}
