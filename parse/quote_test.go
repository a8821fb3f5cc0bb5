package parse

import (
	"os/exec"
	"strings"
	"testing"
)

func TestQuoteSurvivesTheShell(t *testing.T) {
	words := []string{"", "plain", "it's", `"\'`, "$(echo x) `echo y` $HOME", "a\nb", "*", "~", "a=b", "!x", "{a,b}", "é\xff", "#", "a b a"}
	for _, shell := range []string{"sh", "bash"} {
		out, err := exec.Command(shell, "-c", `printf '%s\0' `+Quote(words...)).Output()
		if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(out) != want {
			t.Errorf("%s: got %q and %v, want %q", shell, out, err, want)
		}
	}
}

func TestQuoteKeepsWordsApart(t *testing.T) {
	if got, want := Quote("A=b", "a b", "", "it's", "-f"), `'A=b' 'a b' '' 'it'\''s' -f`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
