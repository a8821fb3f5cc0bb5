package envfile

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"lena-exec/audit/redact"
)

func assignments(file string) (pairs []string) {
	for _, v := range Parse([]byte(file)) {
		pairs = append(pairs, v.Name+"="+v.Value)
	}
	return pairs
}

var parseCases = []struct {
	name, file string
	want       []string
}{
	{"plain", "A=1\nb.c-d=two words\nEMPTY=\n", []string{"A=1", "b.c-d=two words", "EMPTY="}},
	{"spaces", "  export\tA = 1 \nexported=2", []string{"A=1", "exported=2"}},
	{"comments", "# A=1\nB=x # c\nC=x#y\nD= # c\nE='x' # 'c'\n", []string{"B=x", "C=x#y", "D=", "E=x"}},
	{"escapes", `A="a\n\"b\""` + "\nB='C:\\dir\\'\nC=C:\\dir\\\nD=1", []string{"A=a\n\"b\"", `B=C:\dir\`, `C=C:\dir\`, "D=1"}},
	{"colon", "A: 1\nnote: prose\n", []string{"A=1"}},
	{"several lines", "A='x\nIN=1\n'\nB=`y\nIN=2`\n", []string{"A=x\nIN=1\n", "B=y\nIN=2"}},
	{"quotes within", "A=\"{\n\"k\": 1,\nIN=1\n}\"\nB=\"x\"y\nC=1", []string{"A={\n\"k\": 1,\nIN=1\n}", `B="x"y`, "C=1"}},
	{"bare PEM", "A=-----BEGIN X-----\nIN=\n-----END X-----\nB=1", []string{"A=-----BEGIN X-----\nIN=\n-----END X-----", "B=1"}},
	{"stray PEM", "-----BEGIN X-----\nIN=\n-----END X-----\nB=1", []string{"B=1"}},
	{"stray base64", "c2VjcmV0IGtleQ==\nbXlTZWNyZXQ=\nJBSWY3DPEHPK3PX=\nB=1", []string{"B=1"}},
	{"stray token", "ghp_012345678901234567890123456789012345=1\nB=1", []string{"B=1"}},
	{"stray assignment", "declare -x A=\"x\nIN=1\"\nB=1", []string{"B=1"}},
	{"continued", "A=x\\\nIN=1\nB=1", []string{"A=x\\\nIN=1", "B=1"}},
	{"here-document", "A<<EOF\nIN=1\nEOF\nB=1", []string{"B=1"}},
	{"never closed", "A=\"x\nIN=1\n", []string{"A=\"x\nIN=1"}},
	{"not text", "A=1\n\x00", nil},
}

func TestParse(t *testing.T) {
	for _, c := range parseCases {
		if got := assignments(c.file); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
	if value, _ := Lookup([]byte("A=1\nA=2"), "A"); value != "2" {
		t.Errorf("got %q, want the last value", value)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "A=1\nB=\"x\ny\"\nC=z\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, saved := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.ReplaceAll(clean, "\n", "\r"), "\n\n" + clean + " \n", strings.TrimSpace(clean), wide, "# caf\xe9\n" + clean} {
		if got := assignments(saved); !slices.Equal(got, assignments(clean)) {
			t.Errorf("%q gives %q", saved, got)
		}
	}
}

func TestOnlyPlainlyHarmlessValuesAreKept(t *testing.T) {
	kept := []string{"PORT=3000", "DEBUG=True", "USE_AUTH=false", "NODE_ENV=production", "MAX_SIZE=50",
		"HOSTS=localhost,127.0.0.1", "API=http://localhost:8000/api/v1", "PASSWORD=", "PASSWORD=changeme", "ALLOWED=any",
		"B=${A}", "FLASK_APP=shop.web:create_app()", "DJANGO_SETTINGS_MODULE=shop.settings", "TZ=Europe/Berlin",
		"LANG=de_DE.UTF-8", "DATABASE_URL=sqlite:///data/dev.db", "DATABASE_URL=file:./dev.db", "DB=sqlite:///:memory:"}
	masked := []string{"PIN=3000", "CVV=123", "PASSWORD=true", "DB_PASSWORD=postgres", "PORT=99999", "NAME=shop",
		"API=http://localhost/hook/abc", "API=http://u:p@localhost", "API=http://localhost?k=v", "HOST=localhost.corp",
		"B=${UNKNOWN}", "B=${A:-x}", "APP=shop.web", "FLASK_APP=app:make(key='x')", "FLASK_APP=a1b2c3d4",
		"TZ=abcdefghijklmnopqrstuvwxyz", "DB=sqlite://u:p@/dev.db", "DB=file:dev.db?key=x", "DB=file:phrase",
		"PASSWORD=file:a.db"}
	for _, line := range slices.Concat(kept, masked) {
		standIn := Mask([]byte("A=1\n"+line), []byte("PASSWORD=changeme"), Choices{Kept: []string{"ALLOWED"}})
		if isKept := string(standIn.Content) == "A=1\n"+line; isKept != slices.Contains(kept, line) {
			t.Errorf("%s became %q", line, standIn.Content)
		}
	}
	given := Choices{Kept: []string{"A"}, Placeholders: map[string]string{"A": "given"}}
	if got := Mask([]byte("A=value"), nil, given).Content; string(got) != "A=given" {
		t.Errorf("a credential became %q", got)
	}
}

func TestPlaceholdersAreOfTheSameKind(t *testing.T) {
	if key, err := hex.DecodeString(Placeholder("K", strings.Repeat("a1", 32))); err != nil || len(key) != 32 {
		t.Errorf("hex: %x, %v", key, err)
	}
	laravel := Placeholder("K", "base64:"+base64.StdEncoding.EncodeToString([]byte(strings.Repeat("key!", 8))))
	if key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(laravel, "base64:")); err != nil || len(key) != 32 {
		t.Errorf("base64: %s, %v", laravel, err)
	}
	address, err := url.Parse(Placeholder("K", "postgresql://admin:p#ss/w@rd@db.corp.example:5432/shop?password=x"))
	if err != nil || address.Scheme != "postgresql" || address.Host != maskedHost {
		t.Errorf("URL: %v, %v", address, err)
	}
	for _, prefix := range []string{"ghp_", "sk-ant-", "AKIA", "sk_live_", ""} {
		value := prefix + strings.Repeat("X9", 20)
		got := Placeholder("API_TOKEN", value)
		if !strings.HasPrefix(got, prefix) || len(got) != len(value) || redact.LooksLikeCredential("API_TOKEN="+got) {
			t.Errorf("%s became %s", value, got)
		}
	}
}

// Two files that differ only in their secrets must give the same stand-in, so it can tell nothing of them.
func TestNoMaskedValueSurvives(t *testing.T) {
	forms := []string{"K=@", "export K=\"@ @\" # @", "K='@\n@=@\n@'", "# K=@", "@", "@ @", "K=ghp_@@", "K=`@\n@=1`",
		"K=https://@:@@@.example/@?@=@#@", "K=redis://:@@localhost:6379/@", "K=@://@", "K={\"@\": \"@\"}", "K = @",
		"K=-----BEGIN KEY-----\n@\n@=\n-----END KEY-----", "K=@\\\n@=@", "K=\"@\\\"\n@=@\"", "K=${@}", "K=$(@)",
		"PORT=3000", "K=\"\"\"\n@=@\n\"\"\"", "K: @", "@==", "K=http://localhost/@", "K=$'@\n@=@'"}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var shape strings.Builder
		for i := range 1 + random.IntN(8) {
			form := strings.Replace(forms[random.IntN(len(forms))], "K", fmt.Sprint("K", i), 1)
			shape.WriteString(form + []string{"\n", "\r\n", "\n\n"}[random.IntN(3)])
		}
		if random.IntN(4) == 0 {
			shape.WriteString("LAST=\"@\n@=@\n")
		}
		var standIns [2]string
		for i := range standIns {
			secret := fmt.Sprintf("zQ%012xw", random.Uint64()>>16)
			file := strings.ReplaceAll(strings.ReplaceAll(shape.String(), "@", secret), secret+secret+secret, secret+"@"+secret)
			standIns[i] = string(Mask([]byte(file), nil, Choices{}).Content)
			if strings.Contains(standIns[i], secret) || len(standIns[i]) != len(file) {
				t.Fatalf("seed %d: %q became %q", seed, file, standIns[i])
			}
		}
		if standIns[0] != standIns[1] {
			t.Fatalf("seed %d: the stand-in depends on the secrets: %q", seed, standIns)
		}
	}
}

func FuzzMask(f *testing.F) {
	for _, c := range parseCases {
		f.Add(c.file)
	}
	f.Add("A=postgres://u:p@localhost:1/x?y\nB=a@b.c\nC=base64:AA==\nD=${A}\n")
	f.Fuzz(func(t *testing.T, file string) {
		standIn := Mask([]byte(file), nil, Choices{})
		before, after := Parse([]byte(file)), Parse(standIn.Content)
		if isUTF16 := strings.Contains(file, "\x00"); len(standIn.Content) != len(file) && !isUTF16 && isASCII(file) {
			t.Fatalf("%q has another size than the file", standIn.Content)
		}
		for _, v := range after {
			isFromFile := func(real Variable) bool {
				isKept := v.Value == real.Value && (isHarmless(v.Name, v.Value) || referenceIn(v.Value) != "")
				return real.Name == v.Name && (isKept || v.Value == Placeholder(v.Name, real.Value))
			}
			if !slices.ContainsFunc(before, isFromFile) {
				t.Fatalf("%s=%q is neither harmless nor a placeholder", v.Name, v.Value)
			}
		}
	})
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > 127 })
}
