package manifest

import (
	"strconv"
	"testing"

	"lena-exec/workspace"
)

func denying(glob string) string {
	return "extends: dev\ntools: {read_file: {args: {path: {deny_globs: [" + strconv.Quote(glob) + "]}}}}"
}

func TestDenyGlobCoversEachReading(t *testing.T) {
	m := newMachine(t)
	for _, c := range []struct{ glob, covered, neighbour string }{
		{"customers", "a/customers/x", "customers.go"},
		{"customers/", "a/customers/x", "customers.go"},
		{"/customers", "customers/x", "a/customers/x"},
		{"/customers/**", "customers/x", "a/customers/x"},
		{"/*.csv", "a.csv", "a/a.csv"},
		{"./customers", "customers/x", "a/customers/x"},
		{"~/repo/customers", "customers/x", "a/customers/x"},
		{"**.csv", "a/b/c.csv", "a/b/c.txt"},
		{"data/**.csv", "data/a/b.csv", "a/b.csv"},
		{"{*.csv,keys/**}", "a/b.csv", "a/b.txt"},
		{"app/[id]/*.{ts,js}", "app/[id]/a.ts", "app/[x]/a.ts"},
		{"{{project}}/data", "{{project}}/data/x", "data/x"},
		{"caf\u00e9", "cafe\u0301/x", "cafe/x"},
		{"**/My Documents/**", "a/My Documents/x", "Documents/x"},
		{`Smith\, John`, "Smith, John/x", "Smith/x"},
		{"routes/$id.tsx", "routes/$id.tsx", "routes/id.tsx"},
		{"~$*", "a/~$report.doc", "a/report.doc"},
	} {
		m.write("home/repo/"+c.covered, "x")
		m.write("home/repo/"+c.neighbour, "x")
		policy := workspace.New(m.use(denying(c.glob)).load().Paths)
		denies := func(file string) bool { return policy.Check(workspace.Tool, workspace.Read, m.repo+"/"+file) != nil }
		equal(t, c.glob+" covers "+c.covered, denies(c.covered), true)
		equal(t, c.glob+" covers "+c.neighbour, denies(c.neighbour), false)
	}
}

func TestDenyListInAnotherNotationIsAnError(t *testing.T) {
	m := newMachine(t)
	for cause, globs := range map[string][]string{
		"several globs":       {"a/**, b/**", "a,b", "a;b", "a|b", "*.pem *.key", "a/** b/**", "a/ b/"},
		"write /":             {`a\b`, `a\*`, `**\*.pem`, `a\\b`, `a\é`},
		"invisible":           {"a\nb", "keys\told", "a\u00a0b", "\ufeffa"},
		"space after a comma": {"*.{pem, key}"},
		"its own item":        {"{/a,/b}"},
		"comment or quotes":   {"a # why", "'a'"},
		"regular expression":  {"^a/.*", "a.*$", "a/!(b)"},
		"${NAME}":             {"$HOME/a", "%USERPROFILE%/a"},
		"no path":             {"C:/a"},
		"whole path":          {"~ann/a"},
		"never match":         {".", "a/.", "././a", "../a"},
		"space around":        {"a ", " a"},
		"negated":             {"!a"},
	} {
		for _, glob := range globs {
			t.Run(glob, func(t *testing.T) {
				m.TB = t
				m.use(denying(glob)).fails("m.yaml:2:", cause)
			})
		}
	}
	m.TB = t
	for text, cause := range map[string]string{
		`env: {deny: ["AWS_.*"]}`:                                                "no variable",
		`env: {deny: ["A;B"]}`:                                                   "no variable",
		`env: {deny: ["!A"]}`:                                                    "no variable",
		`env: {deny: ["A["]}`:                                                    "no variable",
		`env: {deny: ["%A%"]}`:                                                   "no variable",
		`network: {deny: ["a.example.com, b.example.com"]}`:                      "not a host name",
		`network: {deny: [".example.com"]}`:                                      "not a host name",
		`network: {deny: ["10.0.0.*"]}`:                                          "not a host name",
		`rules: {r: {program: "curl,wget", decision: deny}}`:                     "one program",
		`rules: {r: {program: "curl|wget", decision: ask}}`:                      "one program",
		`rules: {r: {program: x, args: ["apply|destroy"], decision: deny}}`:      "a rule for each",
		`rules: {r: {program: x, args: ["{apply,destroy}"], decision: deny}}`:    "a rule for each",
		`tools: {run_shell: {args: {command: {deny_globs: ["rm *"]}}}}`:          "globs are for paths",
		`tools: {http_get: {args: {url: {deny_globs: ["*.internal.example"]}}}}`: "globs are for paths",
	} {
		m.use("extends: dev\n"+text).fails("m.yaml:2:", cause)
	}
}

func TestNoBreakSpaceAfterAKeyIsNamed(t *testing.T) {
	newMachine(t).use("extends:\u00a0dev\nlimits:\n  time: 1s\n").fails("m.yaml:1:", "no-break space")
}
