package git

import (
	"slices"
	"testing"
)

func TestWhichURLsACommandCanReach(t *testing.T) {
	site := Site{Reach: reach{}, File: "/w/.git/config", Role: Config}
	for url, want := range map[string]bool{
		"https://example.com/a.git": true, "https://user:p%40ss@example.com/a": true, "git@example.com:a/b": true,
		"ssh://git@example.com/a": true, "sub/remote.git": true, "file:///w/remote.git": true,

		"https://example.org/a": false, "https://example.com:8443/a": false, "http://example.com/a": false,
		"https://example.com@example.org/": false, `https://example.org\@example.com/`: false,
		"https://example.org#@example.com/": false, "ssh://example.org%2f@example.com/": false,
		"example.com:a@[example.org]:b": false, "ssh://example.com/@[example.org]/a": false,
		"[example.org]:a": false, "../other": false, "~/other": false, "file:///w/%2e%2e/other": false,
	} {
		if got := site.mayReach(url); got != want {
			t.Errorf("%s: got %v, want %v", url, got, want)
		}
	}
}

func TestScriptsOfACommand(t *testing.T) {
	for command, want := range map[string][]string{
		"./lint --fix src":                 {"./lint"},
		"eslint src/":                      nil,
		"!A=b env C=d python3 -u check.py": {"check.py"},
		`sh -c 'make && "my tools/x" y'`:   {"my tools/x"},
		`"$HOME/bin/x" | node a.js b.js`:   {"~/bin/x", "a.js"},
	} {
		if got := scriptsIn(command); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestOnlyTheLFSHookPasses(t *testing.T) {
	hook := func(message string) string {
		return "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { echo >&2 \"" + message +
			"\"; exit 2; }\ngit lfs pre-push \"$@\""
	}
	for message, want := range map[string]bool{`\nNo 'git-lfs'.\n`: true, `$(x)`: false, `"; }; x; { "`: false, `\`: false} {
		if got := isLFSHook("pre-push", hook(message)); got != want {
			t.Errorf("%s: got %v, want %v", message, got, want)
		}
	}
}
