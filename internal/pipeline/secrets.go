package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
	"lena-exec/internal/host/environ"
	"lena-exec/workspace"
	"lena-exec/workspace/envfile"
)

// A shorter value would turn up in downloads by chance, and be scrubbed from them.
const shortestSecret, longestSecret = 8, 8 << 10

// secretValue reads a credential's value from its source.
func (s *Session) secretValue(c egress.Credential) (string, error) {
	var value string
	var err error
	switch {
	case c.Command != nil && s.Nested:
		value, err = s.inheritedSecret(c)
	case c.Command != nil:
		value, err = s.runForSecret(c.Command)
	case c.File != "":
		value, err = readSecretFile(c.File)
	default:
		if value = environ.Get(s.Env, c.Name); value == "" {
			value, err = s.fromEnvFile(c.Name)
		}
	}
	value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff"))
	if err == nil {
		err = checkSecret(value)
	}
	if err != nil {
		return "", fmt.Errorf("the credential %s: %w", c.Name, err)
	}
	return value, nil
}

func checkSecret(value string) error {
	switch {
	case len(value) < shortestSecret || len(value) > longestSecret:
		return errors.New("its value must be from 8 bytes to 8 KiB long")
	case !httpguts.ValidHeaderFieldValue(value):
		return errors.New("its value has several lines or a control character; give the token alone")
	}
	return nil
}

func readSecretFile(file string) (string, error) {
	const maxSize = 1 << 20
	f, err := os.OpenFile(file, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxSize))
	return string(content), err
}

// fromEnvFile takes a key of the workspace's .env, unless a command or a branch may have
// brought that file, which would have the relay sign in to the attacker's account.
func (s *Session) fromEnvFile(name string) (string, error) {
	file := s.Paths.Root() + "/.env"
	if s.Paths.IsRequiredSecret(file) {
		return "", errors.New("this machine's required.yaml denies .env; set " + name + " for lena-exec")
	}
	noValue := errors.New("it has no value; set " + name + " for lena-exec, or in the workspace's .env")
	e, err := workspace.LocateOwn(file, workspace.Follow) // so that the file that is read is the one that is judged
	if err != nil {
		return "", noValue
	}
	defer e.Close()
	content, _ := e.Content(envfile.MaxSize) // a file that cannot be read has no keys
	value, _ := envfile.Lookup(content, name)
	if value == "" {
		return "", noValue
	}
	if denial := s.Paths.Decide(workspace.Tool, workspace.Read, e); denial == nil || !denial.IsSecret() {
		return "", errors.New(".env is open to commands, or a link out of the workspace; set " + name + " for lena-exec")
	}
	if _, isGits := s.Paths.HeldByGit(e); isGits {
		return "", errors.New(".env is as git has it, so any branch can choose the value; set " + name + " for lena-exec")
	}
	return value, nil
}

// runForSecret runs the operator's program outside the sandbox, where nothing
// that commands can write may steer it: not its PATH, directory or arguments.
func (s *Session) runForSecret(argv []string) (string, error) {
	const patience = time.Minute // a password manager may ask for a fingerprint
	dirs := slices.DeleteFunc(filepath.SplitList(environ.Get(s.Env, "PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || s.commandsCanWrite(dir)
	})
	program := argv[0]
	if rest, inHome := strings.CutPrefix(program, "~/"); inHome {
		program = s.Paths.Home() + "/" + rest
	}
	for _, dir := range dirs {
		if _, found := executable(dir + "/" + program); found && !strings.Contains(program, "/") {
			program = dir + "/" + program
		}
	}
	if !filepath.IsAbs(program) {
		return "", fmt.Errorf("%s is not on PATH outside the workspace; install it, or give its whole path", argv[0])
	}
	for _, word := range append([]string{program}, argv[1:]...) {
		if strings.Contains(word, s.Paths.Root()+"/") || (filepath.IsAbs(word) && s.commandsCanWrite(word)) {
			return "", fmt.Errorf("its command names %s, which commands can change; keep that outside the workspace", word)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, program, argv[1:]...)
	command.Dir, command.WaitDelay = "/", time.Second
	command.Env = environ.With(s.Env, "PATH="+strings.Join(dirs, ":"), "PWD=/")
	output, err := command.Output()
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("%s failed (%w); run it by hand to see why", argv[0], err) // its stderr may hold the value
	}
	return string(output), nil
}

// commandsCanWrite reports whether a path, as written or as resolved, lies where commands change files.
func (s *Session) commandsCanWrite(path string) bool {
	spec := &s.Policy.Paths
	places := slices.Concat([]string{spec.Root}, spec.Write.Within, spec.Write.Granted, spec.Private)
	real := workspace.RealPath(path)
	isOwnTemp := s.Paths.InTemp(real) && s.Paths.Check(workspace.Process, workspace.Write, real) == nil
	return isOwnTemp || slices.ContainsFunc(places, func(place string) bool {
		return workspace.Within(filepath.Clean(path), place) || workspace.Within(real, place)
	})
}

// commandKey tells apart the sources that are commands.
func commandKey(c egress.Credential) string { return strings.Join(c.Command, "\x00") }

// inheritedSecret is for a nested call, which is itself confined and so cannot run the command.
func (s *Session) inheritedSecret(c egress.Credential) (string, error) {
	if value, known := s.commandOutputs[commandKey(c)]; known {
		return value, nil
	}
	return "", errors.New("its command failed, or cannot be run from inside a sandbox; " +
		"call the tool from outside, or start the agent with --entrypoint")
}

// outputsForNestedCalls runs the commands of the credentials that an agent's calls may need.
func (in *invocation) outputsForNestedCalls(outputs map[string]string) {
	s := in.session
	for _, tool := range s.Policy.Tools {
		for _, c := range tool.Credentials {
			if _, known := outputs[commandKey(c)]; known || c.Command == nil {
				continue
			}
			if value, err := s.secretValue(c); err == nil { // else the call that needs it fails
				outputs[commandKey(c)] = value
			}
		}
	}
}
