package settings

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func userWith(t *testing.T, name, text string, env ...string) User {
	home := t.TempDir()
	if err := os.MkdirAll(filepath.Dir(home+"/"+name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(home+"/"+name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return User{Home: home, Env: env}
}

func TestATokenGivesWayToItsPlaceholder(t *testing.T) {
	const value, at = "dummy/CANARY-value", "https://r.example.com/"
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for _, c := range []struct{ name, file, text, variable, want string }{
		{"npm's default", ".npmrc", "//r.example.com/:_authToken=" + value, "", "_authToken=PLACE"},
		{"a variable", ".npmrc", "//r.example.com/:_authToken=${T}", "T=" + value, "T=PLACE"},
		{"npm's password", ".npmrc", "//r.example.com/:username=me\n//r.example.com/:_password=" + encode(value), "",
			"username=me\n//r.example.com/:_password=" + encode("PLACE")},
		{"Yarn", ".yarnrc.yml", "npmRegistryServer: " + at + "\nnpmAuthToken: " + value, "", "npmAuthToken: PLACE"},
		{"one of two addresses", ".pip/pip.conf", "[global]\nextra-index-url =\n  https://o.example.com/\n" +
			"  https://me:dummy%2FCANARY-value@r.example.com/", "", "https://o.example.com/ https://me:PLACE@r.example.com/"},
		{"a token as the user", ".none", "", "GOPROXY=https://dummy%2FCANARY-value@r.example.com/,off",
			"GOPROXY=https://PLACE:@r.example.com/,off"},
		{"netrc", ".netrc", "# mine\r\nmachine r.example.com login me password " + value + "\r\ndefault login x password CANARY",
			"GOPROXY=" + at, "machine r.example.com login me password PLACE\n"},
		{"Cargo", ".cargo/config.toml", "[registries.a-b]\nindex = 'sparse+" + at + "'", "CARGO_REGISTRIES_A_B_TOKEN=" + value,
			"CARGO_REGISTRIES_A_B_TOKEN=PLACE"},
	} {
		t.Run(c.name, func(t *testing.T) {
			u := userWith(t, c.file, c.text, c.variable)
			placed := Placed{Files: u.Find()}
			tokens := u.Tokens(placed.Files)
			if len(tokens) != 1 || tokens[0].Value != value || tokens[0].Registry.URL != at {
				t.Fatalf("%+v", tokens)
			}
			placed.Place(tokens[0], "PLACE", u.Env)
			seen := placed.Netrc + strings.Join(placed.Env, "\n")
			for _, file := range placed.Files {
				standIn, _ := file.StandIn(nil)
				seen += standIn.Text
			}
			if !strings.Contains(seen, c.want) || strings.Contains(seen, "CANARY") || strings.Contains(seen, encode(value)) {
				t.Errorf("want %q in\n%s", c.want, seen)
			}
		})
	}
}

func TestSettingsThatCommandsCanWriteNameNoRegistry(t *testing.T) {
	u := userWith(t, ".cargo/config.toml", "[registries.a]\nindex = 'https://r.example.com/'")
	if len(u.Sources(u.Find())) != 1 || len(u.Steerable()) != 0 {
		t.Fatal("the user's own file was not obeyed")
	}
	u.Writable = []string{u.Home + "/.cargo"}
	if len(u.Sources(u.Find())) != 0 || len(u.Steerable()) == 0 {
		t.Error("a writable file was obeyed")
	}
}

func FuzzNetrc(f *testing.F) {
	f.Add("machine o.example.com login me password other\ndefault login me password any")
	f.Fuzz(func(t *testing.T, text string) {
		token := netrcToken(Registry{URL: "https://r.example.com/"}, text)
		if token.Value != "" && !strings.Contains(strings.ToLower(text), "r.example.com") {
			t.Errorf("another machine's password was taken: %+v", token)
		}
	})
}
