package harmless

import (
	"strings"
	"testing"
)

func TestPreferences(t *testing.T) {
	const risky = `"git.path": "/usr/bin/git"`
	for name, c := range map[string]struct {
		before, after string
		harmless      bool
	}{
		"a new file":              {"", `{"editor.tabSize": 2, "editor.minimap.enabled": false}`, true},
		"as Windows saves it":     {"{}", "\ufeff{\r\n// why\r\n\"files.eol\": \"\\n\",\r\n}\r\n// end", true},
		"beside a program":        {"{" + risky + "}", `{"editor.tabSize": 2,  ` + risky + "}", true},
		"for one language":        {"", `{"[go]": {"editor.formatOnSave": true}}`, true},
		"in a workspace file":     {`{"folders": []}`, `{"folders": [], "settings": {"editor.rulers": [80]}}`, true},
		"a program":               {"{}", "{" + risky + "}", false},
		"another program":         {"{" + risky + "}", `{"git.path": "./git"}`, false},
		"a program removed":       {"{" + risky + "}", "", false},
		"a program in a language": {"", `{"[go]": {` + risky + "}}", false},
		"a program moved":         {`{"[go]": {` + risky + "}}", `{"[c]": {` + risky + "}}", false},
		"a workspace's task":      {"", `{"tasks": {"editor.tabSize": 2}}`, false},
		"a longer key":            {"", `{"editor.tabSizeCommand": "x"}`, false},
		"a block that overrides":  {`{"[c]": {` + risky + "}}", `{"[c]": {` + risky + `}, "[c]": {}}`, false},
		"behind a lone CR":        {"", "{// x\r" + risky + "\n}", false},
		"behind U+2028":           {"", "{// x\u2028" + risky + "\n}", false},
		"not JSON":                {"", `{"editor.tabSize": 2} {` + risky + "}", false},
		"no object":               {"", "[]", false},
		"not UTF-8":               {"", "{// \xff\n}", false},
		"nested too deep":         {"", `{"editor.rulers":` + strings.Repeat("[", 1e4) + strings.Repeat("]", 1e4) + "}", false},
	} {
		if got := VSCode().OnlyPreferencesDiffer([]byte(c.before), []byte(c.after)); got != c.harmless {
			t.Errorf("%s: harmless = %v", name, got)
		}
	}
	if !Zed().OnlyPreferencesDiffer(nil, []byte(`{"languages": {"Go": {"tab_size": 4}}}`)) ||
		Zed().OnlyPreferencesDiffer(nil, []byte(`{"languages": {"Go": {"formatter": {"external": {}}}}}`)) {
		t.Error("Zed's settings are misjudged")
	}
}

func TestProse(t *testing.T) {
	for _, text := range []string{
		"",
		"Review $ARGUMENTS! Write to someone@example.com about `@scope/name`.\n```sh\nmake test\n```\n",
		"\ufeff---\r\nname: a\r\ndescription: Use when: asked\r\ntools:\r\n  - Read\r\n---\r\nText.",
		"---\ndescription: >\n  Two lines\n  of text.\n---",
		"Text.\n\n---\nhooks: are described here\n---\n",
	} {
		if !IsProse([]byte(text)) {
			t.Errorf("%q is taken for more than prose", text)
		}
	}
	for _, text := range []string{
		"Status: !`git status`", "!{id}", "!$1`id`", "```!\nid\n```", "```$1!\nid\n```",
		"Read @.env", "@~/.netrc", "(@.env)", "$1@.env", "a@{.env}", "{file:.env}",
		"---\nhooks:\n  Stop: x\n---\n", "---\nallowed-tools: Bash\n---\n", "\n---\n\"hooks\": x\n---\n",
		"---\n{hooks: x}\n---\n", "---\n  hooks: x\n---\n", "---\nname: a\n  hooks: x\n---\n",
		"---\ntools: {bash: true}\n---\n", "---\ntools:\n  {bash: true}\n---\n", "---\nname: a\n<<: *b\n---\n",
		"---js\nname: a\n---\n", "---\nname: a\n", "+++\nhooks = 1\n+++\n", "---\nname: a\rhooks: x\n---\n",
	} {
		if IsProse([]byte(text)) {
			t.Errorf("%q is taken for prose", text)
		}
	}
}
