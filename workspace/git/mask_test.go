package git

import (
	"strings"
	"testing"
)

const checkoutConfig = `[remote "origin"]
	url = https://user:CANARY@example.com/a.git
	pushurl = https://CANARY-of-twenty-bytes@example.com/a.git
[remote "plain"]
	url = ssh://git@example.com/a@b.git
[http "https://example.com/"]
	extraHeader = "AUTHORIZATION: basic \
CANARY" ; comment
[url "https://x:CANARY@example.com/"]
	insteadOf = example:
# url = https://old:CANARY@example.com/a.git
[github]
	token=CANARY`

func TestMaskHidesCredentialsAlone(t *testing.T) {
	for _, config := range []string{checkoutConfig, strings.ReplaceAll(checkoutConfig, "\n", "\r\n"), "!\n" + checkoutConfig} {
		if masked, hid := Mask([]byte(config)); !hid || strings.Contains(string(masked), "CANARY") {
			t.Errorf("hid is %t in\n%s", hid, masked)
		}
	}
	masked, _ := Mask([]byte(checkoutConfig))
	if entries, err := ParseConfig(masked); err != nil || len(entries) != 6 || entries[2].Value != "ssh://git@example.com/a@b.git" {
		t.Errorf("the masked file has %v (%v)", entries, err)
	}
	if _, hid := Mask(masked); hid {
		t.Error("a mark counts as a credential")
	}
}

func TestUnmask(t *testing.T) {
	masked, _ := Mask([]byte(checkoutConfig))
	for _, edit := range []struct {
		name, from, to string
		allowed        bool
	}{
		{"another setting", "[github]", "[user]\nname = x\n[github]", true},
		{"its own credential", "ssh://git@", "https://my:own@", true},
		{"a renamed remote", `"origin"`, `"upstream"`, true},
		{"another host", "@example.com/a.git\n\tpush", "@example.invalid/a.git\n\tpush", false},
		{"another section", `"https://example.com/"`, `"https://example.invalid/"`, false},
		{"a key that is shown", "token=", "name=", false},
		{"a comment that is shown", "# url = https://", "# ", false},
		{"the tail of another URL", "\turl = https", "\turl = https://example.invalid/\\\n\turl = https", false},
		{"the name of a remote", `"origin"`, `"https://` + mark(0) + `@x"`, false},
		{"copies without end", "[github]", strings.Repeat("#://"+mark(2)+"@\n", 150_000) + "[github]", false},
	} {
		restored, err := Unmask([]byte(checkoutConfig), []byte(strings.Replace(string(masked), edit.from, edit.to, 1)))
		if (err == nil) != edit.allowed || (edit.allowed && string(restored) != strings.Replace(checkoutConfig, edit.from, edit.to, 1)) {
			t.Errorf("%s: got %v and\n%.2000s", edit.name, err, restored)
		}
	}
}
