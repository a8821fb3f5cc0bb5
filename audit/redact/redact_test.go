package redact

import (
	"encoding/base64"
	"encoding/hex"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// filler is the body of the made-up tokens. They are put together here, so
// that no scanner takes this file for a leak.
const filler = "Zm9vYmFy0Zm9vYmFy1Zm9vYmFy2Zm9vYmFy3Zm9vYmFy4"

func pem(label, body string) string {
	return "-----BEGIN " + label + "-----" + body + "-----END " + label + "-----"
}

// In each case, what stands between « and » is the secret.
var secretCases = []string{
	"git push https://bot:«s3cr3t»@example.com/a.git main",
	"psql postgres://u:«p@ss:w%2Frd»@db.example.com:5432/x",
	"redis://:«hunter2»@localhost",
	"amqp://u:«ab/cd+ef==»@mq.example.com/v",
	"git clone https://«ghp_" + filler + "»@example.com/a",
	"curl 'https://example.com/?a=1&access_token=«abc123»&b=2'",
	"curl https://example.com/x?X-Amz-Signature=«deadbeef»",
	`curl -H "Authorization: Bearer «abc.def»" https://example.com`,
	`curl -H 'authorization: Basic «dXNlcjpwYXNz»' example.com`,
	`curl -H 'Authorization:«opaque»' example.com`,
	`curl -H 'X-Api-Key: «abc»' -H 'PRIVATE-TOKEN: «def»' example.com`,
	`curl -H 'Cookie: a=«1x»; session=«abc»' example.com`,
	`{"Authorization": "Bearer «abc»"}`,
	"curl -u bot:«hunter2» example.com", "curl -su 'bot:«two words»' example.com", "curl --user=bot:«pw» example.com", "curl -ubot:«pw» x",
	"tool --password «hunter2» run", "tool --password=«hunter2» run", `tool --password "«two words»" run`, "tool --password='«a;b&c»' run",
	"tool --token «abc» --api-key «def» --client-secret=«ghi» -password «jkl»",
	"tool --password \\\n  «hunter2»", "tool --password\t«hunter2»",
	"tool --password=«pa\\ ss\\&word» run", "tool --password '«$ecret1»'", "tool --password '«a$(b)`c`»'",
	"mysql -u root -p«hunter2» db", "mysql -p'«a b»' db", "sshpass -p «hunter2» ssh -p 22 host", "docker login -u bot -p «hunter2» example.com",
	"redis-cli -a «hunter2» ping", "openssl rsa -passin pass:«hunter2» -in k",
	"DB_PASSWORD=«hunter2» make", `export GITHUB_TOKEN="«abc»"; make`, "PGPASSWORD=«x1» psql", "MYSQL_PWD=«x1» mysql", "DB_PASS=«x1» run",
	"AWS_SECRET_ACCESS_KEY=«/Jalr/K7MDENG+bPx»", "aws configure set aws_secret_access_key «wJalr7MDENGbPx»",
	"STRIPE_KEY=«" + filler + "»",
	"java -Ddb.password=«hunter2» App", "Server=x;Password=«hunter2»;Port=1", "//example.com/:_authToken=«abc»",
	`{"password":"«hunter2»","user":"bot"}`, `"{\"api_key\": \"«abc»\"}"`, "password: «hunter2»\nuser: bot", `password = "«hunter2»"`,
	"bash -c 'tool --password '\\''«hunter2»'\\'' run'",
	"CREATE USER bot WITH PASSWORD '«hunter2»';",
	"echo «ghp_" + filler + "».", "x=«github_pat_11A_" + filler + "»", `a\n«glpat-` + filler + "»", "q%3D«xoxb-12-34-" + filler + "»",
	"«sk-ant-api03-" + filler + "»", "«sk-" + filler + "»", "«sk_live_" + filler + "»", "«npm_" + filler + "»", "«AIza" + filler + "»",
	"id «AKIA" + "IOSFODNN7EXAMPLE», then", "«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." + filler + "»",
	"cat <<E\n«" + pem("RSA PRIVATE KEY", "\n"+filler+"\n"+filler+"\nAb==\n") + "»\nE",
	"«" + pem("OPENSSH PRIVATE KEY", "\r\n"+filler+"\r\nAbcd\r\n") + "» done",
	`"«` + pem("PRIVATE KEY", `\n`+filler+`\nAbcd\n`) + `»\n"`,
	"«" + pem("EC PRIVATE KEY", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00FF\n\n"+filler+"\n") + "»",
	"«" + pem("PGP PRIVATE KEY BLOCK", "\n\n"+filler+"\n=abcd\n") + "»",
	"«" + pem("PRIVATE KEY", "\nshort\n") + "»", "«" + pem("PRIVATE KEY", "\nshort-dummy_body\n") + "»",
	"«-----BEGIN PRIVATE" + " KEY-----\n" + filler + "»\nmake test",
	"tail\n«" + filler + "\nAbcd\n-----END PRIVATE" + " KEY-----»",
	"printf '%s\\n' '-----BEGIN PRIVATE" + " KEY-----' '«" + filler + "»' '«" + filler + "»'",
	"+«-----BEGIN PRIVATE" + " KEY-----\n+" + filler + "»\n",
}

var harmlessCases = []string{
	"git checkout 3f786850e387550fdab836ed7e6dc881de23001b",
	"sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855 123e4567-e89b-12d3-a456-426614174000",
	"cat /src/app/internal/token/secret_store.go docs/password-reset.md",
	"grep -rn password . && grep token src/lexer2.go", "grep -r api_key src/config2",
	"cat: /etc/passwd: Permission denied", "deny_globs:**/*_secret*", "unexpected token: identifier",
	"git commit -m 'Fix the password reset and token refresh'", `git commit -m "auth: rotate the secret"`,
	"https://example.com:8443/a/b@v1 ssh://git@example.com:22/a git@example.com:a/b http://[::1]:80/@x",
	"pip install sk-learn-example-notebooks; echo task-0123456789abcdefghijklmn $npm_config_registry hf_hub_download",
	"tool --max-tokens 100 --password-file ./pw --password-stdin --no-password host --token --next --tokenizer=bpe",
	`tool --token "$TOKEN" --password=${PW} -H "Authorization: Bearer $TOKEN" https://u:$PW@example.com ${API_TOKEN:-}`,
	"GOOGLE_APPLICATION_CREDENTIALS=/srv/keys/app.json USE_TOKEN=true PWD=/src OLDPWD=/x bypass=cache2 SORT_KEY=name",
	"token := next(); if token == end { token = lexer.peek() }",
	"mkdir -p build; ssh -p 22 host; mysql -p db; docker run -u 1000:1000 -p 80:80 image; sort -u a:b", "npm login && mkdir -p build",
	"--- PASS: TestLogin2 (0.00s)", "the Bearer of bad news",
	pem("CERTIFICATE", "\n"+filler+"\n"), pem("PUBLIC KEY", "\n"+filler+"\n"), "grep -l -- '-----BEGIN PRIVATE" + " KEY-----' *",
	// Redaction is no place to hide a command.
	"TOKEN=$(cat file) PASSWORD=`cat file` tool --password \"$(rm -r dir)\"",
	`echo "password="; rm -r dir; echo ""`,
	"# -----BEGIN PRIVATE" + " KEY-----\nrm -r dir\n# -----END PRIVATE" + " KEY-----",
}

func TestSecretsAreRedacted(t *testing.T) {
	for _, marked := range secretCases {
		var want string
		for i, piece := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
			want += []string{piece, Mark}[i%2]
		}
		text := strings.NewReplacer("«", "", "»", "").Replace(marked)
		if got := New(nil).Text(text); got != want {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
		if again := New(nil).Text(want); again != want {
			t.Errorf("a second pass makes %q of %q", again, want)
		}
	}
}

func TestOrdinaryTextSurvives(t *testing.T) {
	redactor := New([]string{"", "1", "true", "abc", "pass"})
	for _, text := range harmlessCases {
		if got := redactor.Text(text); got != text {
			t.Errorf("%q\n got %q", text, got)
		}
	}
}

func TestWithheldValues(t *testing.T) {
	const value = "it's a/CANARY+value"
	redactor := New([]string{value + "\n", "CANARY+value and more", "s3cr"})
	for _, spelling := range []string{
		value, "x" + value + "x", value + " and more", url.QueryEscape(value), url.PathEscape(value), hex.EncodeToString([]byte(value)),
		`'it'\''s a/CANARY+value'`, "(s3cr)",
		base64.StdEncoding.EncodeToString([]byte(value)),
		base64.StdEncoding.EncodeToString([]byte(":" + value + "\n")),
		base64.StdEncoding.EncodeToString([]byte("u:" + value)),
	} {
		if got := redactor.Text(spelling); !redactor.Contains(spelling) || !strings.Contains(got, Mark) || len(got) > len(Mark)+6 {
			t.Errorf("%q became %q", spelling, got)
		}
	}
	if redactor.Contains("it's a/CANARY, des3crate --password x") {
		t.Error("a part of a value counts as the value")
	}
}

func TestLooksLikeCredential(t *testing.T) {
	for value, want := range map[string]bool{
		"ghp_" + filler: true, "https://u:p@example.com": true, pem("PRIVATE KEY", "x"): true,
		"https://example.com": false, "/usr/bin:/bin": false, filler: false, "--password hunter2": true, "-DMAX_TOKEN=64": false,
	} {
		if LooksLikeCredential(value) != want {
			t.Errorf("%q: want %v", value, want)
		}
	}
}

// A pass that looked far ahead from each word would read these many times over.
func TestRedactionIsLinear(t *testing.T) {
	// A token's sample of 128 bytes can start at every third byte.
	const mostPerByte = 128/3 + 2
	counted := 0
	for _, unit := range []string{
		"sk-", "eyJ-", "SG.", "://", "://a:b", "password=", `password="`, "password='", "token: ", "Cookie: a=b; ",
		"curl -u", "password=$", "password\\", "'", "PRIVATE ", "a", "sshpass -p ", "ghp_" + filler + "_", "sk-" + filler + "-",
		"-----BEGIN PRIVATE" + " KEY-----", "\n-----END PRIVATE" + " KEY-----",
	} {
		s := search{text: strings.Repeat(unit, (64<<10)/len(unit))}
		s.run()
		if s.lookedAhead > mostPerByte*len(s.text) {
			t.Errorf("%q: each byte is read %d times", unit, s.lookedAhead/len(s.text))
		}
		counted += s.lookedAhead
	}
	if counted == 0 {
		t.Error("no work was counted")
	}
}

func FuzzRedactor(f *testing.F) {
	for _, text := range append(secretCases, harmlessCases...) {
		f.Add(text, 7)
	}
	const value = "CANARY-0123"
	redactor := New([]string{value})
	f.Fuzz(func(t *testing.T, text string, at int) {
		redactor.Text(text)
		LooksLikeCredential(text)
		at = min(max(at, 0), len(text))
		if got := redactor.Text(text[:at] + value + text[at:]); strings.Contains(got, value) {
			t.Errorf("the value survives in %q", got)
		}
	})
}

// Pieces of the cases, joined at random and cut anywhere, reach ends of text that a fuzzer rarely finds.
func TestRedactionOfFragments(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	cases := slices.Concat(secretCases, harmlessCases)
	for range 50_000 {
		var text string
		for range 3 {
			whole := strings.NewReplacer("«", "", "»", "").Replace(cases[random.IntN(len(cases))])
			from := random.IntN(2) * random.IntN(len(whole))
			text += whole[from : from+random.IntN(len(whole)-from+1)]
		}
		rest := text
		for kept := range strings.SplitSeq(New(nil).Text(text), Mark) {
			var found bool
			if _, rest, found = strings.Cut(rest, kept); !found {
				t.Fatalf("redacting %q made up %q", text, kept)
			}
		}
	}
}
