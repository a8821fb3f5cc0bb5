package relay

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestEnvironmentLosesOnlyProxies(t *testing.T) {
	env := []string{"HTTPS_PROXY=http://u:p@proxy.test", "http_proxy=proxy.test", "npm_config_proxy=x", "GOPROXY=off", "NO_PROXY=a"}
	if got := WithoutProxies(env); !slices.Equal(got, env[3:]) {
		t.Errorf("got %q", got)
	}
}

func FuzzProxyAnswer(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\n\r\nSSH-2.0")
	f.Add("HTTP/1.0 407 No\n\n")
	f.Fuzz(func(t *testing.T, answer string) {
		unread := bytes.NewBufferString(answer)
		err := tunnel(struct {
			io.Reader
			io.Writer
		}{unread, io.Discard}, Target{name: "a.test", port: 22}, "")
		if _, greeting, _ := strings.Cut(answer, "\r\n\r\n"); err == nil && !strings.HasSuffix(unread.String(), greeting) {
			t.Errorf("%q: the server's greeting was swallowed", answer)
		}
	})
}
