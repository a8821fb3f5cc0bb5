package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"lena-exec/internal/host"
)

// Each follows the line "extends: dev".
var mistakes = []struct {
	name, text string
	line       int
	advice     string
}{
	{"misspelt key", "nettwork: {allow: []}", 2, `did you mean "network"`},
	{"capital", "Network: {allow: []}", 2, `did you mean "network"`},
	{"nested misspelling", "tools:\n  read_file:\n    args:\n      path:\n        deny_glob: [x]", 6, `did you mean "deny_globs"`},
	{"synonym", "tools: {t: {allow: true, args: {a: {enum: [x]}}}}", 2, `did you mean "one_of"`},
	{"too little indented", "tools:\n  read_file:\n    deny_globs: [x]", 4, "belongs under args.NAME"},
	{"too much indented", "limits:\n  time: 1s\n  network: {}", 4, "top level"},
	{"repeated key", "limits: {time: 1s}\nlimits: {cpu: 1s}", 3, "line 2"},
	{"repeated tool", "tools:\n  run_shell: {allow: false}\n  run_shell: {allow: true}", 4, "line 3"},
	{"two spellings", "limits:\n  time: 1s\n  timeout: 2s", 4, "line 3"},
	{"second document", "---\nextends: dev", 3, "remove the ---"},
	{"yes", "tools: {run_shell: {allow: yes}}", 2, "true, false or ask"},
	{"quoted boolean", `tools: {run_shell: {allow: "false"}}`, 2, "without quotes"},
	{"empty boolean", "tools: {run_shell: {allow: }}", 2, "true, false or ask"},
	{"tool without keys", "tools: {run_shell: false}", 2, "{allow: ...}"},
	{"no allow", "tools:\n  t: {run: [ls]}", 3, "allow: true"},
	{"misspelt tool", "tools:\n  run-shell: {allow: false}", 3, `did you mean "run_shell"`},
	{"misspelt argument", "tools:\n  read_file: {args: {pth: {deny_globs: [x]}}}", 3, "use path"},
	{"text for a list", "network:\n  allow: example.com", 3, "must be a list"},
	{"run as one string", "tools: {t: {allow: true, run: ls -l}}", 2, "one item for each word"},
	{"bare placeholder", "tools: {t: {allow: true, args: {a: }, run: [ls, {a}]}}", 2, "in quotes"},
	{"unknown placeholder", `tools: {t: {allow: true, run: [ls, "{a}"]}}`, 2, "declare a"},
	{"chosen program", `tools: {t: {allow: true, args: {a: }, run: ["{a}"]}}`, 2, "choose the program"},
	{"run on a built-in", "tools: {read_file: {run: [cat]}}", 2, "built in"},
	{"bad glob", "tools:\n  read_file:\n    args:\n      path:\n        deny_globs:\n          - ok\n          - '[a'", 8, "not a valid glob"},
	{"negated glob", "tools: {read_file: {args: {path: {deny_globs: ['!a']}}}}", 2, "except_globs"},
	{"Windows glob", `tools: {read_file: {args: {path: {deny_globs: ['keys\prod']}}}}`, 2, "write /"},
	{"unquoted glob", "tools:\n  read_file:\n    args:\n      path:\n        deny_globs: [**/.env]", 6, "in quotes"},
	{"unquoted wildcard", "network:\n  allow:\n    - *.example.com", 4, "in quotes"},
	{"curly quotes", "tools:\n  read_file:\n    args:\n      path:\n        deny_globs: [“data/**”]", 6, "curly quotes"},
	{"no-break space", "limits:\u00a0{}\nenv: {}", 2, "no-break space"},
	{"tab", "network:\n\tallow: []", 3, "spaces"},
	{"Latin-1", "limits: {}\n# caf\xe9", 3, "UTF-8"},
	{"bad pattern", "tools: {t: {allow: true, args: {a: {pattern: '(?=x)'}}}}", 2, "RE2"},
	{"bad host", "network:\n  allow:\n    - example.com\n    - https://example.com/", 5, "URL"},
	{"unset variable", "\nread: ['${ABSENT}/x']", 3, "set ABSENT"},
	{"empty variable", "read: ['${EMPTY}/etc']", 2, "empty"},
	{"shell default", "read: ['${A:-b}']", 2, "only ${NAME}"},
	{"wildcard from a variable", "network: ['${STAR}.example.com']", 2, "may not bring in"},
	{"assignment", "env: [A=b]", 2, "env.set"},
	{"bad time", "limits: {time: soon}", 2, "30s"},
	{"negative time", "limits: {time: -1s}", 2, "30s"},
	{"bad unit", "limits: {file_size: 2XB}", 2, "512MiB"},
	{"huge size", "limits: {file_size: 99999999999T}", 2, "512MiB"},
	{"memory without a unit", "limits: {memory: 512}", 2, "add a unit"},
	{"negative rate", "tools: {t: {allow: true, rate_limit: {per_run: -1}}}", 2, "whole number"},
	{"bad default", "default: maybe", 2, "deny or allow"},
	{"unknown rule", "rules:\n  download_exec: off", 3, "download-exec"},
	{"rule without a decision", "rules:\n  r: {program: x}", 3, "needs a decision"},
	{"rule without a name", "rules:\n  - {program: x}", 3, "needs a name"},
	{"bad descriptor", "audit: {path: 'fd:x'}", 2, "fd:3"},
	{"alias of itself", "tools: &t {a: *t}", 2, "unknown key"},
}

func TestMistakesNameFileLineAndFix(t *testing.T) {
	for _, c := range mistakes {
		t.Run(c.name, func(t *testing.T) {
			m := newMachine(t).use("extends: dev\n" + c.text + "\n")
			m.setenv("EMPTY=", "STAR=*")
			m.fails(fmt.Sprintf("%s:%d: ", m.Manifest, c.line), c.advice)
		})
	}
}

func TestFilesThatAreNoManifest(t *testing.T) {
	m := newMachine(t)
	for _, text := range []string{"", "# only a comment\n", "---\n", "{}", "agent: cut-short\n"} {
		m.use(text).fails("m.yaml:1:", "empty")
	}
	m.use("- a\n- b").fails("must be a mapping")
	m.use("extends: devel").fails("m.yaml:1:", `did you mean "dev"`)
	m.use("extends: ./absent.yaml").fails("m.yaml:1:", "no such file")
	m.use("extends: dev\n#" + strings.Repeat("x", maxFileSize)).fails("1 MiB")
	m.use("extends: dev\nread: " + strings.Repeat("[", 200_000)).fails("not valid YAML")
	bomb := "tools:\n  t: &t {allow: true, run: [" + strings.Repeat("a,", 10_000) + "a]}\n"
	for i := range 100 {
		bomb += fmt.Sprintf("  t%d: *t\n", i)
	}
	m.use(bomb).fails("too large")
	m.Manifest = m.dir
	m.fails("is a directory")
}

func TestJSONSchema(t *testing.T) {
	generated(t, "../../docs/manifest.schema.json", JSONSchema())
	var schema jsonschema.Schema
	if err := json.Unmarshal(JSONSchema(), &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	dev, _ := ProfileSource("dev")
	for text, valid := range map[string]bool{
		reviewerManifest(t): true,
		string(dev):         true,
		"network: [example.com]\nrules: {privileged: ask}\nlimits: {time: 30}": true,
		"rules: [{name: r, program: x, decision: deny}]":                       true,
		"nettwork: {}":                        false,
		"tools: {t: {allow: maybe}}":          false,
		"network: {allow: example.com}":       false,
		"tools: {t: {args: {a: {enum: []}}}}": false,
	} {
		var document map[string]any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		_, parseErr := parse("m", []byte(text))
		if schemaErr := resolved.Validate(document); (schemaErr == nil) != valid || (parseErr == nil) != valid {
			t.Errorf("%s: schema says %v, parser says %v, want valid = %t", text, schemaErr, parseErr, valid)
		}
	}
}

// FuzzLoad wants a policy or an error that gives a line, and never a panic.
func FuzzLoad(f *testing.F) {
	f.Add(reviewerManifest(f))
	f.Add(everyKey)
	for _, c := range mistakes {
		f.Add("extends: dev\n" + c.text)
	}
	m := newMachine(f)
	m.setenv("CURRENT_PR=1")
	s, err := host.Inspect(m.Env, m.Cwd, "")
	m.must(err)
	f.Fuzz(func(t *testing.T, text string) {
		s.Resolver = host.Resolver{}
		own, err := parse("m.yaml", []byte(text))
		if err == nil {
			err = (&loader{machine: s}).expand(own, m.dir)
		}
		if err == nil {
			base := flattenedProfile("dev")
			if err := (&loader{machine: s}).expand(base, ""); err != nil {
				t.Fatal(err)
			}
			_, err = build(s, base.under(own))
		}
		if err != nil && !errors.As(err, new(*faultAt)) {
			t.Errorf("error without a place: %v", err)
		}
	})
}
