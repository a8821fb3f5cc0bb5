package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// boundary lists the folders whose guards are switched off.
var boundary = []string{
	"workspace", "seccomp", "internal/sandbox", "internal/egress", "internal/gate", "internal/pipeline",
}

// suites may notice. The others need a container, a registry or an agent client.
var suites = []string{
	"./workspace/...", "./seccomp/...", "./internal/sandbox/...", "./internal/egress/...", "./internal/gate/...",
	"./internal/pipeline/...", "./test/transcripts", "./test/escapes", "./test/races", "./test/differential",
	"./test/search",
	"./test/network", "./test/shell", "./test/hooks", "./test/faults", "./test/audit", "./test/tools",
}

// weaveBoundary writes an overlay for the Go compiler into dir, and returns the guards by number.
func weaveBoundary(dir string) (guards []mutant, err error) {
	replacements := map[string]string{}
	weaveFile := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		s, err := parseSource(path, string(text))
		if err != nil {
			return err
		}
		found := s.guards()
		if len(found) == 0 {
			return nil
		}
		replacements[path] = filepath.Join(dir, flatten(path))
		woven := s.weave(found, len(guards))
		guards = append(guards, found...)
		return os.WriteFile(replacements[path], []byte(woven), 0o644)
	}
	for _, folder := range boundary {
		if err := filepath.WalkDir(folder, weaveFile); err != nil {
			return nil, err
		}
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replacements})
	if err != nil {
		return nil, err
	}
	return guards, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o644)
}

func flatten(path string) string { return strings.ReplaceAll(path, "/", "-") }

// A worker has its own switchboard, and builds that are linked to it.
type worker struct {
	dir         string
	switchboard []byte
}

func newWorker(overlayDir string, guards int, packages []string) (*worker, error) {
	dir, err := os.MkdirTemp(overlayDir, "worker")
	if err != nil {
		return nil, err
	}
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, guards, unix.IPC_CREAT|0o666)
	if err != nil {
		return nil, err
	}
	w := &worker{dir: dir}
	if w.switchboard, err = unix.SysvShmAttach(id, 0, 0); err != nil {
		return nil, err
	}
	// Linux lets a removed segment be attached for as long as this process holds it.
	if _, err = unix.SysvShmCtl(id, unix.IPC_RMID, nil); err != nil {
		return nil, err
	}
	flags := []string{
		"-trimpath", "-buildvcs=false", "-overlay", filepath.Join(overlayDir, "overlay.json"),
		"-ldflags", fmt.Sprint("-s -w -X lena-exec/test/mutate/guard.segment=", id),
	}
	_, err = goCommand(append(append([]string{"build", "-o", w.binary()}, flags...), "./cmd/lena-exec")...)
	for _, folder := range packages {
		if err == nil {
			compile := []string{"test", "-c", "-vet=off", "-o", w.suite(folder)}
			_, err = goCommand(append(append(compile, flags...), "./"+folder)...)
		}
	}
	return w, err
}

func (w *worker) binary() string             { return filepath.Join(w.dir, "lena-exec") }
func (w *worker) suite(folder string) string { return filepath.Join(w.dir, flatten(folder)+".test") }

// testedPackages returns the folders of those suites that have tests.
func testedPackages() ([]string, error) {
	format := `{{if or .TestGoFiles .XTestGoFiles}}{{slice .ImportPath (len "lena-exec/")}}{{end}}`
	out, err := goCommand(append([]string{"list", "-f", format}, suites...)...)
	return strings.Fields(out), err
}

func goCommand(args ...string) (string, error) {
	command := exec.Command("go", args...)
	command.Stderr = os.Stderr
	out, err := command.Output()
	return string(out), err
}
