package environ

import (
	"slices"
	"strings"
	"testing"
)

// Put together here so that no scanner takes this file for a leak.
var dummyToken = "ghp_" + strings.Repeat("a1B2c3", 6)

func passed(spec Spec, env ...string) []string {
	kept, _ := Filter(spec, env)
	return kept
}

func TestCredentialsAreWithheldByName(t *testing.T) {
	for name := range strings.FieldsSeq(`
		GITHUB_TOKEN GH_TOKEN NPM_TOKEN npm_config__authToken npm_config__auth NODE_AUTH_TOKEN CI_JOB_TOKEN TF_TOKEN_app_example_com
		AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID AWS_SESSION_TOKEN AZURE_CLIENT_SECRET GOOGLE_APPLICATION_CREDENTIALS
		ANTHROPIC_API_KEY OPENAI_KEY STRIPE_APIKEY apiKey SECRET_KEY_BASE DEPLOY_KEY API_KEY_2 TOKEN2 my_secret
		PGPASSWORD MYSQL_PWD DB_PASS SMTP_PW SSHPASS GPG_PASSPHRASE TF_VAR_db_password ORG_GRADLE_PROJECT_signingKey
		AZURE_DEVOPS_EXT_PAT DOCKER_AUTH_CONFIG COMPOSER_AUTH SENTRY_DSN SLACK_WEBHOOK_URL OP_SESSION_me SESSION_COOKIE
		AZURE_STORAGE_CONNECTION_STRING ConnectionStrings__Default CARGO_REGISTRIES_X_TOKEN PASSWORD_DIR`) {
		entry := name + "=hunter-two"
		kept, withheld := Filter(Spec{Inherit: true}, []string{entry})
		if len(kept) > 0 || withheld[name] != "hunter-two" || len(Credentials([]string{entry})) != 1 {
			t.Errorf("%s is not taken for a credential", name)
		}
	}
}

func TestCredentialsAreWithheldByShape(t *testing.T) {
	for _, entry := range []string{
		"INNOCENT=" + dummyToken,
		"DATABASE_URL=postgres://app:hunter2@db.example.com/app",
		"HTTPS_PROXY=http://me:hunter2@proxy.example.com:3128",
		"DATA=-----BEGIN OPENSSH PRIVATE KEY-----\nZHVtbXk=\n-----END OPENSSH PRIVATE KEY-----",
		"LANG=" + dummyToken,
		"DB=Server=db;User Id=app;Password=hunter2;",
		"DB=host=db user=app password=hunter2",
		"DB=jdbc:postgresql://db/app?user=app&password=hunter2",
		"JAVA_OPTS=-Xmx1g -Ddb.password=hunter2",
		"OTEL_EXPORTER_OTLP_HEADERS=api-key=hunter2hunter2",
		"EXTRA=Authorization: Bearer hunter2hunter2",
	} {
		if kept := passed(Spec{Inherit: true}, entry); len(kept) > 0 {
			t.Errorf("%q passed", entry)
		}
	}
}

func TestLookalikesPass(t *testing.T) {
	env := strings.Fields(`
		GIT_AUTHOR_NAME=Ada GIT_AUTHOR_EMAIL=a@example.com TOKENIZERS_PARALLELISM=false PWD=/a OLDPWD=/b KEYBOARD_LAYOUT=us MONKEY=see
		MAX_TOKENS=4096 CLAUDE_CODE_MAX_OUTPUT_TOKENS=8000 TOKEN_LIMIT=100 AUTH_ENABLED=true USE_AUTH=1 PASSWORD_MIN_LENGTH=12
		PASSWORD_STORE_DIR=/home/a/.password-store NEXTAUTH_URL=http://localhost:3000 OAUTH_TOKEN_URL=https://example.com/token
		COMPASS_HOME=/opt/c BYPASS=cache PASSENGER_APP_ENV=test SECRETARY=Bo PATH=/bin PYTHONPATH=/x XDG_SESSION_ID=2 CACHE_KEY=v1
		SSH_PUBLIC_KEY=ssh-ed25519 GPG_KEY=A035C8C19219BA821ECEA86B64E628F8D684696D GITHUB_SHA=0123456789abcdef0123456789abcdef01234567
		DATABASE_URL=postgres://localhost/app REMOTE=ssh://git@example.com/a.git PYTHON_KEYRING_BACKEND=null EMPTY_TOKEN=`)
	env = append(env, "LS_COLORS=rs=0:di=01;34:*.key=01;31:*.pass=00", `PS1=\u@\h:\w\$ `, "JAVA_OPTS=-Xmx1g -Djavax.net.ssl.keyStore=/etc/keys -Dauth=true",
		"GOFLAGS=-tags=oauth,token -mod=mod", "RUSTFLAGS=--cfg token_cache", "PYTEST_ADDOPTS=-k token -p no:secrets", "LESS=-R -p x",
		"PATH=/opt/secret/bin:/opt/token:/opt/password:/bin", "CFLAGS=-DMAX_TOKEN=64 -DUSE_PASSWORD=1")
	kept, withheld := Filter(Spec{Inherit: true}, env)
	if !slices.Equal(kept, env) || len(Credentials(env)) > 0 {
		t.Errorf("withheld %v, credentials %v", withheld, Credentials(env))
	}
}

func TestPrecedence(t *testing.T) {
	env := []string{"PATH=/bin", "EDITOR=vi", "NODE_ENV=test", "NODE_AUTH_TOKEN=dummy", "SSH_AUTH_SOCK=/s", "GITHUB_ENV=/e", "BOT=dummy"}
	for _, c := range []struct {
		name string
		spec Spec
		want string
	}{
		{"the zero value passes the basic list", Spec{}, "PATH"},
		{"inherit", Spec{Inherit: true}, "PATH EDITOR NODE_ENV BOT"},
		{"a wildcard passes no credential", Spec{Allow: []string{"NODE_*", "*SOCK"}}, "PATH NODE_ENV"},
		{"a whole name does", Spec{Allow: []string{"NODE_AUTH_TOKEN", "SSH_AUTH_SOCK"}}, "PATH NODE_AUTH_TOKEN SSH_AUTH_SOCK"},
		{"deny wins", Spec{Inherit: true, Allow: []string{"NODE_ENV"}, Deny: []string{"NODE_*", "PATH"}}, "EDITOR BOT"},
		{"a tool's variable is nobody else's", Spec{Inherit: true, Reserved: []string{"BOT", "PATH"}}, "PATH EDITOR NODE_ENV"},
		{"the tool gets it", Spec{Reserved: []string{"BOT"}, Deny: []string{"BOT"}, Granted: []string{"BOT"}}, "PATH BOT"},
		{"set", Spec{Set: []string{"PATH=/x", "NEW=1"}}, "PATH NEW"},
	} {
		var names []string
		for _, entry := range passed(c.spec, env...) {
			names = append(names, entry[:strings.IndexByte(entry, '=')])
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s: passed %s, want %s", c.name, got, c.want)
		}
	}
	if got := Credentials([]string{"BOT=innocent-looking", "PR=42", "PATH=/usr/bin:/bin"}, "BOT", "PR", "PATH"); !slices.Equal(got, []string{"innocent-looking"}) {
		t.Errorf("credentials among a tool's variables: %q", got)
	}
}

func TestGitConfigStaysWhole(t *testing.T) {
	harmless := []string{"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=safe.directory", "GIT_CONFIG_VALUE_0=*"}
	if got := passed(Spec{Inherit: true}, harmless...); !slices.Equal(got, harmless) {
		t.Errorf("got %q", got)
	}
	got := passed(Spec{Inherit: true}, "GIT_CONFIG_COUNT=3",
		"GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=X-Auth: dummy",
		"GIT_CONFIG_KEY_1=url.https://x:hunter2@example.com/.insteadOf", "GIT_CONFIG_VALUE_1=https://example.com/",
		"GIT_CONFIG_KEY_2=user.name", "GIT_CONFIG_VALUE_2=Ada")
	if want := []string{"GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=Ada", "GIT_CONFIG_COUNT=1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
