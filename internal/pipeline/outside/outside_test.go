package outside

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"lena-exec/workspace"
)

// place is a workspace, and a directory beside it that is the whole PATH.
type place struct {
	t         *testing.T
	root, bin string
	paths     *workspace.Policy
}

func newPlace(t *testing.T) place {
	dir := workspace.RealPath(t.TempDir())
	p := place{t: t, root: dir + "/work", bin: dir + "/bin"}
	p.write(p.bin+"/tool", "#!/bin/sh\n: >"+dir+"/ran\n")
	p.write(p.root+"/plan", "one\n")
	within := workspace.Scope{Within: []string{p.root}}
	p.paths = workspace.New(workspace.Spec{Root: p.root, Read: within, Write: within, State: t.TempDir()})
	return p
}

func (p place) write(path, content string) {
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		p.t.Fatal(err)
	}
}

func (p place) prepare(argv ...string) (*Command, error) {
	return Prepare(p.paths, argv, []string{"PATH=.:" + p.bin, "PYTHONPATH=" + p.root}, p.root)
}

func (p place) mustPrepare(argv ...string) *Command {
	c, err := p.prepare(argv...)
	if err != nil {
		p.t.Fatal(err)
	}
	return c
}

func TestTheProgramIsNeverTheWorkspaces(t *testing.T) {
	p := newPlace(t)
	p.write(p.root+"/own", "#!/bin/sh\n")
	p.write(p.bin+"/scripted", "#!"+p.root+"/own\n")
	_ = os.Symlink(p.root+"/own", p.bin+"/linked")
	_ = os.Symlink(p.bin+"/tool", p.root+"/hop")
	_ = os.Symlink(p.root+"/hop", p.bin+"/bounced")
	for _, name := range []string{"own", "./own", "scripted", "linked", "bounced"} {
		if _, err := p.prepare(name); err == nil {
			t.Errorf("%s would run", name)
		}
	}
	if env := strings.Join(p.mustPrepare(p.bin+"/tool").env, " "); env != "PATH="+p.bin+" PWD="+p.root {
		t.Errorf("the environment is %s", env)
	}
}

func TestAFileIsFoundHoweverItIsNamed(t *testing.T) {
	p := newPlace(t)
	for _, arg := range []string{"plan", "--file=plan", "-fplan", p.root + "/plan", "a,plan"} {
		if files := p.mustPrepare("tool", arg).Files; len(files) != 1 || files[0].Content != "one\n" {
			t.Errorf("%s: %+v", arg, files)
		}
	}
	p.write(p.bin+"/private", "CANARY")
	p.write(p.root+"/long", strings.Repeat("x", maxShownFile+1))
	p.write(p.root+"/binary", "\x00")
	_ = os.Symlink(p.bin+"/private", p.root+"/link")
	for _, name := range []string{"link", "long", "binary"} {
		if files := p.mustPrepare("tool", name).Files; len(files) != 1 || files[0].Content != "" || files[0].Hidden == "" {
			t.Errorf("%s: %.100v", name, files)
		}
	}
	argv := []string{"tool"}
	for i := range maxFiles + 1 {
		argv = append(argv, strconv.Itoa(i))
		p.write(p.root+"/"+argv[i+1], "")
	}
	if _, err := p.prepare(argv...); err == nil {
		t.Error("there is no limit on files")
	}
}

func TestAChangeAfterTheYesKeepsItFromStarting(t *testing.T) {
	p := newPlace(t)
	c := p.mustPrepare("tool", "plan")
	p.write(p.root+"/plan", "two\n")
	_, err := c.Run(t.Context(), nil, nil)
	if _, ranErr := os.Stat(p.root + "/../ran"); !errors.Is(err, errFileChanged) || ranErr == nil {
		t.Errorf("%v; it ran: %v", err, ranErr == nil)
	}
	p.write(p.root+"/plan", "one\n")
	if result, err := c.Run(t.Context(), nil, nil); err != nil || result.ExitCode != 0 {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestALaterChangeStopsIt(t *testing.T) {
	p := newPlace(t)
	p.write(p.bin+"/slow", "#!/bin/sh\n: >started\nexec /bin/sleep 20\n")
	c := p.mustPrepare("slow", "plan")
	time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	changeOnceStarted := func() {
		for ctx.Err() == nil && os.Remove(p.root+"/started") != nil {
			time.Sleep(time.Millisecond)
		}
		_ = os.WriteFile(p.root+"/plan", nil, 0o644)
	}
	go c.guardFiles(ctx, changeOnceStarted, stop)
	if result, err := c.execute(ctx, nil, nil); err != nil || result.Signal != "SIGKILL" || result.Error == "" {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestALongFileIsGuardedToo(t *testing.T) {
	p := newPlace(t)
	p.write(p.root+"/plan", strings.Repeat("x", maxShownFile+1))
	if watched := p.mustPrepare("tool", "plan").versions(); len(watched) != 1 {
		t.Errorf("%d files are watched", len(watched))
	}
}

func TestASecretsPasswordNamesNoFile(t *testing.T) {
	p := newPlace(t)
	p.write(p.root+"/.env", "PASSWORD=CANARY\nCOMPOSE_FILE=plan\n")
	p.write(p.root+"/CANARY", "")
	files := p.mustPrepare("tool", ".env").Files
	if len(files) != 2 || files[0].Content != "" || files[1].Path != p.root+"/plan" {
		t.Errorf("%+v", files)
	}
}

func TestADirectoryThatBecomesALinkShowsNothingOutside(t *testing.T) {
	p := newPlace(t)
	p.write(p.bin+"/private", "CANARY")
	_ = os.Symlink(p.bin, p.root+"/dir") // since the name was resolved
	s := fileSearch{Command: p.mustPrepare("tool"), seen: map[string]bool{}}
	if err := s.add(p.root+"/dir/private", p.root+"/dir/private"); err == nil || len(s.found) > 0 {
		t.Errorf("%+v, %v", s.found, err)
	}
}

func TestAFileInAVariablesOptionsIsShown(t *testing.T) {
	p := newPlace(t)
	c, err := Prepare(p.paths, []string{"tool"}, []string{"PATH=" + p.bin, "NODE_OPTIONS=--require=" + p.root + "/plan"}, p.root)
	if err != nil || len(c.Files) != 1 || c.Files[0].Path != p.root+"/plan" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestAskKeepsAPathThatOnlyResemblesTheWorkspace(t *testing.T) {
	p := newPlace(t)
	if _, err := Ask(t.Context(), p.paths, []string{"tool"}, []string{"PATH=" + p.bin + ":/opt" + p.root + "/bin"}); err != nil {
		t.Error(err)
	}
}
