package manifest

import (
	"strings"
	"testing"
)

func TestPrintedPolicyLoadsAsItself(t *testing.T) {
	for name, text := range map[string]string{
		"every key": everyKey,
		"reviewer":  reviewerManifest(t),
		"awkward":   "tools: {t: {allow: true, hosts: [], description: \"a: b\\n# c\\e[2J\", args: {x: {equals: '', one_of: ['~', 'null', 'no']}}}}",
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t).use(text)
			m.setenv("CURRENT_PR=007")
			original := m.load()
			printed, err := original.Report(func(s string) string { return s }).YAML()
			m.must(err)
			equal(t, "terminal escapes", strings.Contains(string(printed), "\x1b"), false)
			again := m.use(string(printed)).load()
			original.Settings, again.Settings, original.Digest, again.Digest = nil, nil, "", ""
			equal(t, "reloaded", again, original)
		})
	}
}
