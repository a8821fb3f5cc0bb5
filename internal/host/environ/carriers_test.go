package environ

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/url"
	"slices"
	"testing"
)

func packed[W io.WriteCloser](compressor func(io.Writer) W, text string) string {
	var data bytes.Buffer
	w := compressor(&data)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return base64.URLEncoding.EncodeToString(data.Bytes())
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestCarriersAreWithheldAndTheirSecretsKnown(t *testing.T) {
	const secret = "CANARY-0123456789"
	for _, entry := range []string{
		"DIRENV_DIFF=" + packed(zlib.NewWriter, `{"p":{},"n":{"DEPLOY_KEY":"`+secret+`"}}`),
		"UNKNOWN_TOOL=" + packed(gzip.NewWriter, "export API_TOKEN="+secret),
		"SETTINGS=" + inBase64(`{"db":{"url":"postgres://app:`+secret+`@db/app"}}`),
		"SETTINGS=" + inBase64(inBase64("password: "+secret)),
		"SETTINGS=" + hex.EncodeToString([]byte("DB_PASSWORD="+secret)),
		`SERVICES=[{"name":"mail","env":{"MAILER_KEY":"` + secret + `"}}]`,
		"BUNDLE_GEMS__EXAMPLE__COM=me:" + secret,
		"BUNDLE_GEM__EXAMPLE__IO=" + secret,
		"OTEL_EXPORTER_OTLP_HEADERS=x-team=" + secret + ",x-set=a",
		"OTEL_EXPORTER_OTLP_TRACES_HEADERS=Authorization=Basic%20" + secret,
		"MODEL_CUSTOM_HEADERS=X-Gateway: " + secret,
	} {
		if kept := passed(Spec{Inherit: true}, entry); len(kept) > 0 {
			t.Errorf("%q passed", entry)
		}
		if known := Credentials([]string{entry}); !slices.Contains(known, secret) {
			t.Errorf("%q: the log would hide only %q", entry, known)
		}
	}
}

func TestCopiesOfWithheldValuesAreWithheld(t *testing.T) {
	const secret = "CANARY/0123+456789"
	for _, copied := range []string{
		secret, "--login " + secret, url.QueryEscape(secret), inBase64("me:" + secret), hex.EncodeToString([]byte(secret)),
		packed(zlib.NewWriter, "\x82\xa3new"+secret),
	} {
		for name, spec := range map[string]Spec{
			"API_TOKEN": {Inherit: true},
			"INNOCENT":  {Inherit: true, Deny: []string{"INNOCENT"}},
		} {
			if kept := passed(spec, name+"="+secret, "COPY="+copied); len(kept) > 0 {
				t.Errorf("a copy of %s passed: %q", name, kept)
			}
		}
		if kept := passed(Spec{Allow: []string{"COPY"}}, "API_TOKEN="+secret, "COPY="+copied); len(kept) != 1 {
			t.Errorf("%q is withheld although it is allowed by name", copied)
		}
	}
}

func TestNeighboursOfCarriersPass(t *testing.T) {
	env := []string{
		"DIRENV_DIR=-/src/app", "MISE_SHELL=bash", "BUNDLE_PATH=vendor/bundle", "BUNDLE_WITHOUT=development:test",
		"BUNDLE_BUILD__NOKOGIRI=--use-system-libraries", "BUNDLE_GEM__TEST=rspec", "CORS_ALLOWED_HEADERS=Content-Type",
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318", `TAGS=[{"key":"cost-centre-12","value":"a"}]`,
		"BANNER=" + packed(gzip.NewWriter, "good morning"), "GREETING=" + inBase64("good morning to you all"),
		"PGUSER=postgres", "APP_FILE=/srv/keys/app.json",
	}
	withheld := []string{"PGPASSWORD=postgres", "APPLICATION_CREDENTIALS=/srv/keys/app.json"}
	if kept := passed(Spec{Inherit: true}, slices.Concat(env, withheld)...); !slices.Equal(kept, env) {
		t.Errorf("only these passed: %q", kept)
	}
}

func TestTheLastEntryOfANameCounts(t *testing.T) {
	if got := Get([]string{"A=first", "AB=other", "A=last"}, "A"); got != "last" {
		t.Errorf("got %q", got)
	}
}
