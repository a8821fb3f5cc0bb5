package git

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTracksReadsGitsIndexes(t *testing.T) {
	long := strings.Repeat("d", 200) + "/file" // version 4 needs two bytes to drop it
	names := []string{".env", "a/.env", "a/.env.local", long, "z"}
	for _, format := range []string{"sha1", "sha256"} {
		for _, version := range []string{"2", "3", "4"} {
			t.Run(format+"-v"+version, func(t *testing.T) {
				index := makeIndex(t, format, version, names)
				for _, name := range names {
					if !Tracks(index, name, []byte(name)) || Tracks(index, name, []byte("changed")) {
						t.Errorf("%s is not tracked with its own content alone", name)
					}
				}
				if Tracks(index, "b/.env", []byte(".env")) || Tracks(index, "link", []byte("z")) {
					t.Error("an absent file or a symlink is tracked")
				}
				if Tracks(index[:len(index)/2], ".env", []byte(".env")) {
					t.Error("half an index tracks a file")
				}
			})
		}
	}
}

// makeIndex has git track a symlink, and files that each hold their own name.
func makeIndex(t *testing.T, format, version string, names []string) []byte {
	dir := t.TempDir()
	err := os.Symlink("z", filepath.Join(dir, "link"))
	for _, name := range names {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(name), 0o644))
	}
	commands := []string{"init --object-format=" + format, "add -A", "update-index --index-version " + version}
	if version != "2" {
		commands = append(commands, "update-index --skip-worktree a/.env") // needs the extended flags
	}
	for _, command := range commands {
		_, gitErr := git(t, dir, "", strings.Fields(command)...)
		err = errors.Join(err, gitErr)
	}
	index, readErr := os.ReadFile(filepath.Join(dir, ".git/index"))
	if err = errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	return index
}

// forgedIndex has one entry called "f" for each guess at its one-byte content.
func forgedIndex(guesses ...string) []byte {
	index := binary.BigEndian.AppendUint32([]byte("DIRC\x00\x00\x00\x02"), uint32(len(guesses)))
	for _, guess := range guesses {
		entry := make([]byte, objectOffset)
		binary.BigEndian.PutUint32(entry[modeOffset:], modeRegular|0o644)
		object := sha1.Sum([]byte("blob 1\x00" + guess))
		index = append(index, bytes.Join([][]byte{entry, object[:], []byte("\x00\x01f\x00")}, nil)...)
	}
	return append(index, make([]byte, sha1.Size)...)
}

func TestForgedIndexGetsOneGuess(t *testing.T) {
	index := forgedIndex("a", "b")
	if first, second := Tracks(index, "f", []byte("a")), Tracks(index, "f", []byte("b")); !first || second {
		t.Errorf("the first guess gives %t and the second %t", first, second)
	}
}

func FuzzIndex(f *testing.F) {
	f.Add(forgedIndex("a", "b"))
	f.Add(bytes.Replace(forgedIndex("a"), []byte("\x02"), []byte("\x04"), 1))
	f.Fuzz(func(t *testing.T, index []byte) {
		if Tracks(index, "f", []byte("a")) && Tracks(index, "f", []byte("b")) {
			t.Error("two contents are tracked at one path")
		}
	})
}

func TestIndexIsJudgedWithoutAllocationPerEntry(t *testing.T) {
	index := forgedIndex(make([]string, 100_000)...)
	allocations := testing.AllocsPerRun(1, func() {
		if !isHarmlessIndex(index, sha1.Size) {
			t.Error("a plain index is refused")
		}
	})
	if allocations > 5 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestOffsetTableMustLeadToTheEntries(t *testing.T) {
	for offset, want := range map[byte]bool{indexHeaderSize: true, indexHeaderSize + 64: false} {
		entries := bytes.TrimSuffix(forgedIndex("a"), make([]byte, sha1.Size))
		table := []byte{'I', 'E', 'O', 'T', 0, 0, 0, 12, 0, 0, 0, 1, 0, 0, 0, offset, 0, 0, 0, 1}
		index := bytes.Join([][]byte{entries, table, make([]byte, sha1.Size)}, nil)
		if got := isHarmlessIndex(index, sha1.Size); got != want {
			t.Errorf("offset %d: harmless is %t", offset, got)
		}
	}
}
