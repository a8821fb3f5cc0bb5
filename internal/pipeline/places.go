package pipeline

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/internal/host/environ"
	"lena-exec/internal/manifest"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/workspace"
)

// loadWithUsableState moves the state and the caches to a temp directory where
// the home directory is read-only, as in a locked-down container.
func loadWithUsableState(operator Operator) (*manifest.Policy, error) {
	policy, err := manifest.Load(operator.Options)
	if err != nil {
		return nil, err
	}
	hasState, hasCache := canCreate(policy.Paths.State), canCreate(policy.Paths.Cache)
	// Without its state directory the default log cannot be written. That is
	// a failure, except where a container's collector takes stderr.
	toStderr := !hasState && !policy.AuditNamed
	mustFail := toStderr && !operator.Entrypoint && !isContainersMainProcess()
	if (hasState && hasCache) || mustFail {
		return policy, nil
	}
	spare := ownDirIn(policy.Paths.Temp, "state."+strconv.Itoa(os.Getuid()))
	if spare == "" {
		return policy, nil
	} else if _, err := makeOwnDir(spare); err != nil {
		return nil, err
	}
	options := operator.Options
	options.Env = environ.With(options.Env, "XDG_CACHE_HOME="+spare+"/cache")
	if !hasState {
		options.Env = environ.With(options.Env, "XDG_STATE_HOME="+spare+"/state")
	}
	if toStderr {
		options.AuditLog = "fd:2"
	}
	return manifest.Load(options)
}

func isContainersMainProcess() bool {
	initNames := []string{"docker-init", "podman-init", "catatonit", "tini", "dumb-init"}
	return os.Getpid() == 1 || (os.Getppid() == 1 && slices.Contains(initNames, strings.TrimSpace(proc.Read(1, "comm"))))
}

func canCreate(dir string) bool {
	for {
		err := unix.Faccessat2(unix.AT_FDCWD, dir, unix.W_OK|unix.X_OK, unix.AT_EACCESS)
		if err != unix.ENOENT || dir == "/" {
			return err == nil
		}
		dir = filepath.Dir(dir)
	}
}

// chooseTempDir returns the commands' own TMPDIR. Programs use fixed names
// there, such as pytest-of-USER, which in a shared directory would be taken.
func chooseTempDir(paths *workspace.Spec, env []string) string {
	parents := paths.Temp
	if named := environ.Get(env, "TMPDIR"); filepath.IsAbs(named) {
		named = workspace.RealPath(named)
		if slices.ContainsFunc(paths.Write.Within, func(root string) bool { return strings.HasPrefix(named+"/", root+"/") }) {
			return "" // the operator's choice works as it is
		} else if slices.Contains(parents, named) {
			parents = append([]string{named}, parents...)
		}
	}
	inWorkspace := func(dir string) bool { return strings.HasPrefix(dir+"/", paths.Root+"/") }
	parents = slices.DeleteFunc(slices.Clone(parents), inWorkspace)
	const idLength = 12 // short, since a unix socket's path must be
	if dir := ownDirIn(parents, filepath.Base(paths.Cache)[:idLength]); dir != "" {
		return dir
	}
	return paths.Cache + "/tmp"
}

// ownDirIn returns a directory of that name that is, or can be, this account's alone.
func ownDirIn(parents []string, name string) string {
	for _, parent := range parents {
		dir := parent + "/" + workspace.TempPrefix + name
		if err := checkOwnDir(dir); (err == nil || os.IsNotExist(err)) && canCreate(dir) {
			return dir
		}
	}
	return ""
}

func checkOwnDir(dir string) error {
	_, err := ownDirTime(dir)
	return err
}

// ownDirTime returns when a directory of this account's was last changed.
func ownDirTime(dir string) (time.Time, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(dir, &stat); err != nil {
		return time.Time{}, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR || int(stat.Uid) != os.Geteuid() {
		return time.Time{}, fmt.Errorf("%s is not a directory of this account's; remove it", dir)
	}
	return time.Unix(stat.Mtim.Unix()), nil
}

// makeOwnDir returns when the directory was last changed, or the zero time if it is new.
func makeOwnDir(dir string) (time.Time, error) {
	changed, err := ownDirTime(dir)
	if os.IsNotExist(err) {
		if err = os.MkdirAll(dir, 0o700); err == nil {
			err = checkOwnDir(dir)
		}
	}
	return changed, err
}

// makePlaces creates the directories that the Landlock rules will name.
func (s *Session) makePlaces() error {
	paths := &s.Policy.Paths
	hasNewPlace := false
	for _, dir := range append([]string{paths.State}, paths.Private...) {
		changed, err := makeOwnDir(dir)
		hasNewPlace = hasNewPlace || changed.IsZero()
		if err != nil {
			const remedy = "set XDG_STATE_HOME and XDG_CACHE_HOME to writable directories"
			return fmt.Errorf("cannot keep state and caches: %w; %s", err, remedy)
		}
	}
	s.tidy(hasNewPlace)
	return nil
}

// shorter treats zero as no limit.
func shorter(a, b time.Duration) time.Duration {
	if a <= 0 || (b > 0 && b < a) {
		return max(b, 0)
	}
	return a
}
