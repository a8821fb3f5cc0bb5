package undo

import (
	"strings"
	"testing"

	"lena-exec/test/testbed"
	"lena-exec/test/testbed/terminal"
)

func TestGitAppliesThePatch(t *testing.T) {
	bed := testbed.New(t, testbed.Ordinary())
	bed.Shell(`mkdir dir; for f in edit gone mode moved to-link x y dir/a dir/b 'sp ace'; do seq 20 | sed "s|^|$f|" > "$f"; done
		printf 'no end' > end; printf 'a\r\nb\r\n' > crlf; printf '\0\1\2' > binary; ln -s edit link; : > empty; cp -a . ../copy`)
	bed.Works(`sed -i 3d edit; rm gone empty; chmod +x mode; mv moved renamed; ln -sf edit to-link; mv x t; mv y x; mv t y
		mv dir other; echo more >> other/a; echo ' at all' >> end; printf 'c\r\n' >> crlf; head -c 999 /dev/urandom >> binary
		ln -sf end link; : > nothing; echo new > $'line\nbreak "q" \xff'; echo more >> 'sp ace'; echo > tmp; rm tmp
		printf '\0' > new-binary; echo '--- a/x' >> edit`)
	bed.Write(bed.Root+"/patch", lena(t, bed, 0, "diff"))
	bed.Shell("cd ../copy; git apply ../patch 2>&1")
	want := strings.ReplaceAll(strings.Join(describe(t, bed.Workspace), "\n"), bed.Workspace, bed.Root+"/copy")
	bed.Shell("chmod 755 ../copy")
	expectTree(t, bed.Root+"/copy", strings.Split(want, "\n"), "after git apply")
	expectText(t, lena(t, bed, 0, "diff", "--stat"), "renamed  dir/a -> other/a  +1 -0", "changed  edit  +1 -1", "!tmp")
	expectText(t, lena(t, bed, 0, "diff", "--", "end"), "+no end at all", "!edit")

	id, patch := lastID(t, bed), lena(t, bed, 0, "diff", "--", "edit", "gone", "end")
	lena(t, bed, 0, "undo")
	bed.Shell("echo user > edit")
	expectText(t, lena(t, bed, 0, "diff", id, "--", "edit", "gone", "end"), patch)
}

func TestDiffShowsNoSecretAndSumsUp(t *testing.T) {
	bed := testbed.New(t, testbed.Ordinary())
	repository(bed)
	bed.Write(".env", "TOKEN=dummy-first\n")
	bed.Works(`echo TOKEN=dummy-second > .env; git add notes; mkdir -p node_modules/p; echo code > node_modules/p/i.js`,
		"--allow-write", ".env")
	for _, args := range [][]string{{"diff"}, {"diff", "--json"}, {"audit", "show", "last"}, {"audit", "report"}} {
		expectText(t, lena(t, bed, 0, args...), "!dummy-first", "!+TOKEN", "secret file", "node_modules", "!+code")
	}
	expectText(t, lena(t, bed, 0, "diff"), "# .git/: 2 files changed", "# node_modules/: 1 file changed")
	lena(t, bed, 0, "undo", "--", "node_modules")
}

func TestHostileTextStaysText(t *testing.T) {
	bed := testbed.New(t, testbed.Ordinary())
	bed.Works(`printf '\033]0;owned\a <img src=x>\n' > $'name\033[2J'`)
	shown := terminal.Start(t, bed.Command("lena-exec", "diff")).Expect("src=x>")
	expectText(t, shown, "\x1b[32m+", `\x1b]0;owned`, `name\x1b[2J`, "!\x1b]", "!\x1b[2J")
	for _, args := range [][]string{{"diff", "--stat"}, {"diff", "--json"}, {"audit", "show", "last"}, {"undo"}} {
		expectText(t, lena(t, bed, 0, args...), "!\x1b", "name")
	}
	expectText(t, lena(t, bed, 0, "audit", "report"), "!<img", "&lt;img src=x&gt;")
}

func TestTheLogHasNetChanges(t *testing.T) {
	bed := testbed.New(t, testbed.Ordinary())
	repository(bed)
	bed.Works(`: 3>> src/b; echo > "$(printf te%s mp)"; rm te?p; sed -i s/one/uno/ src/a; git commit -qam x`)
	_, story, _ := strings.Cut(lena(t, bed, 0, "audit", "show", "last"), "\nresult")
	expectText(t, story, "changed    src/a\n", "+uno", "!src/b", "!temp", "!.lock", "!"+bed.Workspace)
}
