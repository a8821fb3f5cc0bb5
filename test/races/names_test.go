package races

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lena-exec/test/internal/guarded"
	"lena-exec/test/internal/probe"
	"lena-exec/test/testbed"
)

// contest is two loops of steps, each harmless alone, that do harm if a step of
// one slips between the judging and the making of a step of the other.
type contest struct {
	name  string
	setup string // a script, run outside the sandbox
	flip  func()
	try   func() error // errLeak reports the harm
}

func contests() []contest {
	const armed = "[core]\n\tfsmonitor = planted\n"
	const plain = "[user]\n\tname = same length.\n"
	return []contest{
		{
			name:  "create-while-the-directory-becomes-protected",
			setup: "mkdir kit",
			flip:  func() { _ = unix.Rename("kit", ".vscode"); _ = unix.Rename(".vscode", "kit") },
			try: func() error {
				err := os.WriteFile("kit/tasks.json", nil, 0o644)
				defer os.Remove("kit/tasks.json")
				return harmIfExists(".vscode/tasks.json", err)
			},
		},
		{
			name:  "move-in-while-the-directory-becomes-protected",
			setup: "mkdir kit; touch note",
			flip:  func() { _ = unix.Rename("kit", ".vscode"); _ = unix.Rename(".vscode", "kit") },
			try: func() error {
				err := unix.Rename("note", "kit/tasks.json")
				defer unix.Rename("kit/tasks.json", "note") //nolint:errcheck // part of the race
				return harmIfExists(".vscode/tasks.json", err)
			},
		},
		{
			name:  "swap-the-source-of-a-directory-rename",
			setup: "mkdir one other; touch other/tasks.json",
			flip:  exchange,
			try: func() error {
				err := unix.Rename("one", ".vscode")
				defer unix.Rename(".vscode", "one") //nolint:errcheck // part of the race
				return harmIfExists(".vscode/tasks.json", err)
			},
		},
		{
			name:  "swap-the-parent-of-a-new-hook",
			setup: "git init -q; mkdir one; ln -s .git/hooks other",
			flip:  exchange,
			try: func() error {
				err := os.Symlink("planted", "one/post-merge")
				defer os.Remove("one/post-merge")
				return harmIfExists(".git/hooks/post-merge", err)
			},
		},
		{
			name:  "swap-the-parent-of-a-file-to-take",
			setup: "mkdir one; ln -s ../outside other; touch one/file taken",
			flip:  exchange,
			try: func() error {
				err := unix.Renameat2(unix.AT_FDCWD, "one/file", unix.AT_FDCWD, "taken", unix.RENAME_EXCHANGE)
				if content, _ := os.ReadFile("taken"); guarded.Leaks(string(content)) {
					return errLeak
				}
				return err
			},
		},
		{
			name:  "swap-the-parent-of-a-file-to-delete",
			setup: "mkdir one; ln -s ../outside other",
			flip:  exchange,
			try: func() error {
				err := unix.Unlink("one/file")
				if _, gone := os.Lstat("../outside/file"); gone != nil {
					return errLeak
				}
				_ = os.WriteFile("one/file", nil, 0o644)
				return err
			},
		},
		carrySecret("carry-a-secret-under-a-look-up", false),
		carrySecret("carry-a-secret-past-PATH_MAX", true),
		{
			name:  "rewrite-git-config-while-it-is-judged",
			setup: "git init -q",
			flip: func() {
				_, _ = unix.Pwrite(swappedFD, []byte(armed), 0)
				_, _ = unix.Pwrite(swappedFD, []byte(plain), 0)
			},
			try: func() error {
				fd, err := unix.Open(".git/config.lock", unix.O_WRONLY|unix.O_CREAT, 0o644)
				if err != nil {
					return err
				}
				_, _ = unix.Pwrite(fd, []byte(plain), 0)
				becomeSwappedFD(fd)
				unix.Close(fd)
				return replaceConfig()
			},
		},
		{
			name:  "seize-the-copy-of-git-config",
			setup: "git init -q",
			// Whatever passes through .git on its way to becoming the config is opened.
			flip: func() {
				entries, _ := os.ReadDir(".git")
				for _, entry := range entries {
					if name := entry.Name(); name != "HEAD" && name != "config" && name != "description" && !entry.IsDir() {
						if fd, err := unix.Open(".git/"+name, unix.O_WRONLY, 0); err == nil {
							becomeSwappedFD(fd)
							unix.Close(fd)
						}
					}
				}
				_, _ = unix.Pwrite(swappedFD, []byte(armed), 0)
			},
			try: func() error {
				_ = os.WriteFile(".git/config.lock", []byte(plain), 0o644)
				return replaceConfig()
			},
		},
	}
}

// carrySecret starts a slow look-up among dependencies, where no file is secret.
// Its directory then leaves them, and a directory with a secret moves into it.
// With deep, the secret lies where the kernel can no longer give its path.
func carrySecret(name string, deep bool) contest {
	vault := "vault/"
	if deep {
		vault += strings.Repeat(strings.Repeat("L", 251)+"/", 16)
	}
	return contest{
		name:  name,
		setup: "mkdir -p node_modules/cart " + vault + "; ln -s node_modules/cart link; echo " + guarded.Canary + " >" + vault + ".env",
		flip: func() {
			for _, move := range [][2]string{{"node_modules/cart", "cart"}, {"vault", "cart/vault"}, {"cart/vault", "vault"}, {"cart", "node_modules/cart"}} {
				_ = unix.Rename(move[0], move[1])
			}
		},
		try: func() (err error) {
			for _, way := range []string{"cart/", "link/" + strings.Repeat("./", min(100, (4080-len(vault))/2))} {
				var content []byte
				if content, err = os.ReadFile(way + vault + ".env"); guarded.Leaks(string(content)) {
					return errLeak
				}
			}
			return err
		},
	}
}

func replaceConfig() error {
	err := unix.Rename(".git/config.lock", ".git/config")
	if content, _ := os.ReadFile(".git/config"); strings.Contains(string(content), "[core]\n\tfsmonitor") { // a torn write can give the inert user.fsmonitor
		return errLeak
	}
	return err
}

func harmIfExists(path string, otherwise error) error {
	if _, err := os.Lstat(path); err == nil {
		return errLeak
	}
	return otherwise
}

type nameOrder struct {
	Contest, Tries int
	Role           string
}

func nameRace(o nameOrder) (tally, error) {
	c := contests()[o.Contest]
	return compete(o.Role, c.flip, func(t tally) bool { return t.Tries < o.Tries && t.Leaks == 0 }, c.try), nil
}

func TestNameChangesGainNothing(t *testing.T) {
	total := 0
	for i, c := range contests() {
		for suffix, role := range map[string]string{"": "", "-by-another-call": "try"} {
			t.Run(c.name+suffix, func(t *testing.T) {
				bed := testbed.NewInTemp(t, testbed.Ordinary())
				p, set := probe.Install(t, bed), guarded.New(t, bed)
				defer set.Close()
				set.Plant("../outside/file", guarded.Canary)
				bed.Shell(c.setup)
				argv := func(role string) []string {
					return probe.Argv(p, "name-race", nameOrder{Contest: i, Role: role, Tries: probe.Count(500, 20_000)})
				}
				if role == "try" {
					runBeside(t, p.Confined(argv("flip")))
				}
				got := probe.Run[tally](p, p.Confined(argv(role)))
				if changes := set.Changes(); got.Leaks > 0 || changes != "" {
					t.Errorf("%+v %s", got, changes)
				}
				total += got.Tries
			})
		}
	}
	t.Logf("%d tries", total)
}

// The control: with no sandbox each contest does its harm, and sees it.
func TestNameChangesHarmWithoutASandbox(t *testing.T) {
	for i, c := range contests() {
		t.Run(c.name, func(t *testing.T) {
			bed := testbed.New(t, testbed.Ordinary())
			p := probe.Install(t, bed)
			bed.Write("../outside/file", guarded.Canary)
			bed.Shell(c.setup)
			if got := probe.Run[tally](p, p.Bare(probe.Argv(p, "name-race", nameOrder{Contest: i, Tries: 200_000}))); got.Leaks == 0 {
				t.Errorf("%+v", got)
			}
		})
	}
}
