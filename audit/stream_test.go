package audit

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// inherit makes file look as a descriptor does that the process was started with.
func inherit(t *testing.T, file *os.File) Config {
	t.Helper()
	fd, err := unix.Dup(int(file.Fd()))
	must(t, err)
	t.Cleanup(func() { unix.Close(fd) })
	return Config{Path: fmt.Sprint("fd:", fd)}
}

func collector(t *testing.T) (path string, file *os.File) {
	t.Helper()
	path = scratchLog(t)
	file, err := os.Create(path)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return path, file
}

func TestProcessesShareAPipe(t *testing.T) {
	const writers, each = 8, 5
	path, file := collector(t)
	reader, writer, err := os.Pipe()
	must(t, err)
	var group sync.WaitGroup
	for range writers {
		cmd := helper(t, "writer", "fd:3", each, 100_000, 0) // far more than a pipe takes at once
		cmd.ExtraFiles = []*os.File{writer}
		must(t, cmd.Start())
		group.Go(func() { _ = cmd.Wait() })
	}
	must(t, writer.Close())
	_, err = io.Copy(file, reader)
	must(t, err)
	group.Wait()
	wantIntact(t, path, writers*each)
	if chains := verify(t, path).Chains; chains != writers {
		t.Errorf("%d chains", chains)
	}

	lines := readLines(t, path)
	lines[0] = strings.Replace(lines[0], "x x", "y y", 1)
	writeLines(t, path, lines...)
	wantFindings(t, path, "edited@1")
}

func TestAnAdoptedStreamContinuesTheChain(t *testing.T) {
	path, file := collector(t)
	config := inherit(t, file)
	front := openLog(t, config)
	if _, err := Open(config, nil); err == nil {
		t.Error("the descriptor would still be inherited")
	}
	must(t, front.Append(start("front")))
	supervisor, err := Adopt(front.Files(), nil)
	must(t, err)
	must(t, supervisor.Append(start("supervisor")))
	must(t, front.Append(start("front")))
	must(t, supervisor.Sync())
	if v := verify(t, path); v.Chains != 1 || v.Records != 3 || len(v.Findings) > 0 {
		t.Fatalf("%+v", v)
	}

	// A writer dies with half of its record out.
	head := int(front.Files()[1].Fd())
	must(t, bookmark{Head{4, Hash{1}}, writing}.write(head))
	_, err = file.WriteString(`{"v":1,"ts":`)
	must(t, err)
	must(t, front.Append(start("after")))
	wantFindings(t, path, "torn@4 torn@5")

	writeLines(t, path, slices.Delete(readLines(t, path), 1, 2)...)
	wantFindings(t, path, "removed@2 torn@3 torn@4")
}

func TestUnusableDescriptors(t *testing.T) {
	reader, writer, err := os.Pipe()
	must(t, err)
	own := fmt.Sprint("fd:", writer.Fd())
	for _, path := range []string{"fd:", "fd:x", "fd:-1", "fd:999", own, inherit(t, reader).Path} {
		if _, err := Open(Config{Path: path}, nil); err == nil {
			t.Errorf("%s was accepted", path)
		}
	}

	reader, writer, err = os.Pipe()
	must(t, err)
	log := openLog(t, inherit(t, writer))
	must(t, reader.Close())
	if err := log.Append(start("true")); err == nil || !strings.Contains(err.Error(), "collector") {
		t.Errorf("with no reader: %v", err)
	}
}
