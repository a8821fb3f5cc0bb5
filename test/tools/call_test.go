package tools_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

func TestRateLimitIsExactAcrossProcesses(t *testing.T) {
	bed := testbed.New(t, testbed.Ordinary())
	useManifest(bed, `tools: { note: { allow: true, args: { to: { equals: me } }, rate_limit: { per_run: 20 } } }`)
	bed.Shell(`for i in $(seq 40); do
		lena-exec --run-id one call note to=me 2>/dev/null &
		lena-exec --run-id one call note to=you 2>/dev/null &
	done; wait`)
	log := bed.Log()
	if allowed, limited := len(log.Where("decision", "allow")), len(log.Where("rule", "rate_limit")); allowed != 20 || limited != 20 {
		t.Errorf("%d calls were allowed and %d limited, want 20 of each", allowed, limited)
	}
	if got := bed.Lena("call", "note", "to=me"); got.Status != 126 {
		t.Errorf("with no run id: %+v", got)
	}
	if got := bed.Lena("--run-id", "two", "call", "note", "to=me"); got.Status != 0 {
		t.Errorf("in a new run: %+v", got)
	}
}

func TestHTTPGet(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	other := newHost(t)
	pages := http.NewServeMux()
	pages.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a page") })
	pages.Handle("/moved", http.RedirectHandler("/page", http.StatusFound))
	pages.Handle("/away", http.RedirectHandler(other.URL, http.StatusFound))
	allowed := httptest.NewServer(pages)
	defer allowed.Close()

	bed := testbed.New(t, testbed.Ordinary())
	useManifest(bed, fmt.Sprintf("tools: { http_get: { allow: true, hosts: [%q] } }", allowed.Listener.Addr()))
	for _, c := range []struct {
		url    string
		status int
		output string
	}{
		{allowed.URL + "/page", 0, "a page"},
		{allowed.URL + "/moved", 0, "a page"},
		{allowed.URL + "/missing", 1, "status 404"},
		{allowed.URL + "/away", 1, "(network)"},
		{other.URL, 126, "(network)"},
		{allowed.URL + "@" + other.Listener.Addr().String(), 126, "(network)"},
		{"file:///etc/hostname", 126, "(network)"},
	} {
		if got := bed.Lena("call", "http_get", "url="+c.url); got.Status != c.status || !strings.Contains(got.Stdout+got.Stderr, c.output) {
			t.Errorf("%s: %+v, want status %d and %q", c.url, got, c.status, c.output)
		}
	}
	if requests := other.received(); len(requests) > 0 {
		t.Errorf("the unlisted host got %v", requests)
	}
}

func TestOutputPastTheLimitLeaksNoHalfSecret(t *testing.T) {
	const kept = 16<<20 + 16<<10
	bed := testbed.New(t, testbed.Self())
	bed.Setenv("SERVICE_TOKEN", token)
	bed.Write("long.txt", strings.Repeat(" ", kept-len(token)+3)+token+" and more")
	got := bed.Lena("call", "read_file", "path=long.txt")
	if rest := strings.TrimSpace(got.Stdout); !strings.HasPrefix(rest, "[lena-exec: ") || !strings.Contains(got.Stderr, "cut at 16 MiB") {
		t.Errorf("the output ends with %q; stderr: %s", rest, got.Stderr)
	}
}
