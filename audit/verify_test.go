package audit

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

const chainLength = 8

// Each change is made at every position of a short chain.
func TestVerifyNamesTheFirstChange(t *testing.T) {
	source := scratchLog(t)
	fill(t, Config{Path: source}, chainLength)
	lines, head := readLines(t, source), readFile(t, source+headSuffix)
	replace := func(old, new string) func([]string, int) []string {
		return func(l []string, i int) []string {
			l[i] = strings.Replace(l[i], old, new, 1)
			return l
		}
	}
	forged := func(i int) string { return strings.Replace(lines[i], "echo", "forged", 1) }
	changes := []struct {
		name   string
		kind   Kind
		shift  int // from the position to the line reported
		change func(l []string, i int) []string
	}{
		{"command", Edited, 0, replace("echo", "evil")},
		{"decision", Edited, 0, replace(`"allow"`, `"deny"`)},
		{"number", Edited, 0, replace(`"seq":`, `"seq":7`)},
		{"spacing", Edited, 0, replace(`,"seq":`, `, "seq": `)},
		{"broken JSON", Edited, 0, replace(`"}`+"\n", "\n")},
		{"overwritten", Edited, 0, func(l []string, i int) []string { l[i] = "nothing here\n"; return l }},
		{"link", Edited, 0, func(l []string, i int) []string {
			l[i] = l[i][:len(l[i])-67] + strings.Repeat("a", 64) + "\"}\n"
			return l
		}},
		{"removed", Removed, 0, func(l []string, i int) []string { return slices.Delete(l, i, i+1) }},
		{"swapped", Reordered, 0, func(l []string, i int) []string {
			if i+1 == len(l) {
				return nil
			}
			l[i], l[i+1] = l[i+1], l[i]
			return l
		}},
		{"moved to the end", Reordered, 0, func(l []string, i int) []string {
			if i+1 == len(l) {
				return nil
			}
			return append(slices.Delete(l, i, i+1), lines[i])
		}},
		{"last moved here", Reordered, 0, func(l []string, i int) []string {
			if i+1 == len(l) {
				return nil
			}
			return slices.Insert(l[:len(l)-1], i, l[len(l)-1])
		}},
		{"duplicated", Inserted, 1, func(l []string, i int) []string { return slices.Insert(l, i, l[i]) }},
		{"forged before", Inserted, 0, func(l []string, i int) []string { return slices.Insert(l, i, forged(i)) }},
		{"forged after", Inserted, 1, func(l []string, i int) []string { return slices.Insert(l, i+1, forged(i)) }},
		{"distant copy", Inserted, 0, func(l []string, i int) []string { return slices.Insert(l, i, l[(i+4)%len(l)]) }},
		{"unchained JSON", Inserted, 0, func(l []string, i int) []string { return slices.Insert(l, i, `{"v":1,"event":"start"}`+"\n") }},
		{"text", Inserted, 1, func(l []string, i int) []string { return slices.Insert(l, i+1, "hello\n") }},
		{"fake fragment", Inserted, 0, func(l []string, i int) []string { return slices.Insert(l, i, `{"v":1,"ts":"20`+"\n") }},
		{"chain of its own", Inserted, 1, func(l []string, i int) []string {
			return slices.Insert(l, i+1, strings.Replace(forged(0), `,"seq"`, `,"chain":"x","seq"`, 1))
		}},
	}
	for _, c := range changes {
		for i := range lines {
			changed := c.change(slices.Clone(lines), i)
			if changed == nil {
				continue
			}
			t.Run(fmt.Sprint(c.name, "/", i+1), func(t *testing.T) {
				path := scratchLog(t)
				writeLines(t, path, changed...)
				writeLines(t, path+headSuffix, head)
				kind := c.kind
				if kind == Removed && i == chainLength-1 {
					kind = Cut
				}
				wantFindings(t, path, fmt.Sprintf("%s@%d", kind, i+1+c.shift))

				fill(t, Config{Path: path}, 2)
				if v := verify(t, path); v.Intact() {
					t.Errorf("later commands hid the change: %+v", v.Findings)
				}
			})
		}
	}
}

func TestVerifyNoticesAnyFlippedByte(t *testing.T) {
	path := scratchLog(t)
	fill(t, Config{Path: path}, 3)
	original := readFile(t, path)
	for i := range len(original) {
		changed := []byte(original)
		changed[i] ^= 0x40
		writeLines(t, path, string(changed))
		s, err := OpenSnapshot(path)
		must(t, err)
		v, err := s.Verify(VerifyOptions{})
		must(t, err)
		must(t, s.Close())
		if line := 1 + strings.Count(original[:i], "\n"); v.Intact() || v.Findings[0].Line != line {
			t.Fatalf("byte %d, in line %d: found %q", i, line, findings(v))
		}
	}
}

func TestVerifyGoesOnPastAChange(t *testing.T) {
	path := scratchLog(t)
	fill(t, Config{Path: path}, 12)
	lines := readLines(t, path)
	for _, i := range []int{1, 2} {
		lines[i] = strings.Replace(lines[i], "echo", "evil", 1)
	}
	writeLines(t, path, slices.Delete(lines, 5, 8)[:8]...)
	wantFindings(t, path, "edited@2 edited@3 removed@6 cut@9")
}

func TestACutTailOutlastsLaterCommands(t *testing.T) {
	for _, kept := range []int{0, 3} {
		path := scratchLog(t)
		fill(t, Config{Path: path}, 5)
		writeLines(t, path, readLines(t, path)[:kept]...)
		wantFindings(t, path, fmt.Sprint("cut@", kept+1))
		fill(t, Config{Path: path}, 1)
		wantFindings(t, path, fmt.Sprint("removed@", kept+1))
	}
	path := scratchLog(t)
	fill(t, Config{Path: path}, 2)
	must(t, os.Remove(path))
	wantFindings(t, path, "cut@1")
}

func TestAKeptHeadShowsARewrittenLog(t *testing.T) {
	path := scratchLog(t)
	fill(t, Config{Path: path}, 3)
	kept := verify(t, path).Head
	if last := strings.TrimSpace(readLines(t, path)[2]); kept != (Head{3, sha256.Sum256([]byte(last))}) {
		t.Fatalf("the head %v is not the SHA-256 of the last line", kept)
	}
	fill(t, Config{Path: path}, 2)
	for _, text := range []string{kept.String(), kept.Hash.String(), strings.ToUpper(kept.String()) + " 123\r\n"} {
		head, err := ParseHead(text)
		must(t, err)
		if v := verify(t, path, head); !v.Intact() {
			t.Errorf("%q fails a log that has only grown: %+v", text, v.Findings)
		}
	}
	for records, want := range map[int]Kind{2: Cut, 3: Rewritten, 5: Rewritten} {
		forged := scratchLog(t)
		fill(t, Config{Path: forged}, records)
		wantIntact(t, forged, records)
		if v := verify(t, forged, kept); v.Intact() || v.Findings[0].Kind != want {
			t.Errorf("%d forged records: found %q, want %s", records, findings(v), want)
		}
	}
}

func TestALogAsEditorsSaveIt(t *testing.T) {
	path := scratchLog(t)
	fill(t, Config{Path: path}, 3)
	writeLines(t, path, byteOrderMark, strings.TrimSpace(strings.ReplaceAll(readFile(t, path), "\n", "\r\n\r\n")))
	wantIntact(t, path, 3)
	fill(t, Config{Path: path}, 1)
	wantIntact(t, path, 4)
	if got := len(invocations(t, path, Filter{}, 0)); got != 4 {
		t.Errorf("read %d invocations", got)
	}
}

// Whatever the file holds, readers end without a panic, and a writer either
// refuses it or appends a record that can be read.
func FuzzLog(f *testing.F) {
	sample := readLines(f, sampleLog)
	f.Add(sample[0]+sample[1], "")
	f.Add(sample[1]+sample[0][:40], Head{Seq: 9}.String()+" 5")
	f.Add(`{"v":1,"seq":1,"prev":"`+Hash{}.String()+`"}`+"\n\x00\x00", "1:")
	f.Fuzz(func(t *testing.T, content, head string) {
		path := scratchLog(t)
		writeLines(t, path, content)
		writeLines(t, path+headSuffix, head)
		verify(t, path)
		if selection, err := snapshot(t, path).Select(Filter{Denied: true}, 0); err == nil {
			_ = selection.Each(func(v *Invocation) error { v.Denials(); return nil })
		}
		record := start("appended")
		if openLog(t, Config{Path: path}).Append(record) != nil {
			return
		}
		lines := readLines(t, path)
		if got, err := decode([]byte(lines[len(lines)-1])); err != nil || got.ID != record.ID {
			t.Fatalf("the appended record cannot be read: %v", err)
		}
	})
}
