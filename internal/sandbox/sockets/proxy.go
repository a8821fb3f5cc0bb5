package sockets

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"lena-exec/internal/egress"
)

// Environment returns env without proxy settings. Commands connect as if there
// were no proxy, and the broker uses it for them, so they never see its password.
func Environment(_ egress.Spec, env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		switch strings.ToLower(name) {
		case "http_proxy", "https_proxy", "all_proxy", "ftp_proxy", "grpc_proxy", "npm_config_proxy", "npm_config_http_proxy",
			"npm_config_https_proxy", "yarn_proxy", "yarn_http_proxy", "yarn_https_proxy", "pip_proxy", "cargo_http_proxy",
			"global_agent_http_proxy", "global_agent_https_proxy":
			return value != ""
		}
		return false
	})
}

func getenv(env []string, name string) (value string) {
	for _, entry := range env {
		if rest, ok := strings.CutPrefix(entry, name+"="); ok {
			value = rest
		}
	}
	return value
}

// proxies picks the machine's proxy for a URL. It is nil if there is none.
type proxies func(*url.URL) (*url.URL, error)

func readProxies(env []string) proxies {
	setting := func(name string) string { return cmp.Or(getenv(env, name), getenv(env, strings.ToUpper(name))) }
	config := httpproxy.Config{
		HTTPProxy:  cmp.Or(setting("http_proxy"), setting("all_proxy")),
		HTTPSProxy: cmp.Or(setting("https_proxy"), setting("all_proxy")),
		NoProxy:    setting("no_proxy"),
	}
	if config.HTTPProxy == "" && config.HTTPSProxy == "" {
		return nil
	}
	return config.ProxyFunc()
}

// pick uses http_proxy for port 80, https_proxy for 443, and either for others.
func (p proxies) pick(t target) *url.URL {
	if p == nil || t.ip.IsLoopback() || t.ip.IsLinkLocalUnicast() {
		return nil
	}
	secure, _ := p(&url.URL{Scheme: "https", Host: t.String()})
	plain, _ := p(&url.URL{Scheme: "http", Host: t.String()})
	switch t.port {
	case 80:
		return plain
	case 443:
		return secure
	}
	return cmp.Or(secure, plain)
}

func (p proxies) serve(t target) bool { return p.pick(t) != nil }

// dial returns a connection that leads to t. If the proxy tunnels only TLS, as
// many do, it is a plain one, on which requests must be rewritten as forward says.
// Errors never quote the proxy's URL, which may hold its password.
func (p proxies) dial(ctx context.Context, t target) (upstream stream, forward *egress.ForwardProxy, err error) {
	via := p.pick(t)
	password, _ := via.User.Password()
	switch via.Scheme {
	case "http":
		var header string
		if via.User != nil {
			header = "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString(
				[]byte(via.User.Username()+":"+password),
			) + "\r\n"
		}
		upstream, err = reachProxy(ctx, via, "80", func(conn net.Conn) error { return tunnel(conn, t, header) })
		if _, declined := errors.AsType[declinedError](err); declined && t.port == 80 {
			forward = &egress.ForwardProxy{Origin: "http://" + strings.TrimSuffix(t.String(), ":80"), Header: header}
			upstream, err = reachProxy(ctx, via, "80", func(net.Conn) error { return nil })
		}
		return upstream, forward, err
	case "socks5", "socks5h":
		var auth *proxy.Auth
		if via.User != nil {
			auth = &proxy.Auth{User: via.User.Username(), Password: password}
		}
		upstream, err = reachProxy(ctx, via, "1080", func(conn net.Conn) error {
			socks, err := proxy.SOCKS5("tcp", conn.RemoteAddr().String(), auth, dialled{conn})
			if err == nil {
				_, err = socks.Dial("tcp", t.String())
			}
			return err
		})
		return upstream, nil, err
	}
	return nil, nil, errors.New("the upstream proxy is neither http:// nor socks5://")
}

// dialled hands a connection to code that wants to dial.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }

func reachProxy(ctx context.Context, via *url.URL, defaultPort string, greet func(net.Conn) error) (stream, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), defaultPort)))
	if err != nil {
		return nil, errors.New("the upstream proxy cannot be reached")
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	if err := greet(conn); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the upstream proxy failed: %w", err)
	}
	return conn.(*net.TCPConn), nil
}

// declinedError is a proxy's status.
type declinedError int

func (e declinedError) Error() string { return "status " + strconv.Itoa(int(e)) }

// tunnel asks for a connection to t. It reads the answer byte by byte, because
// what follows may already be the server's greeting.
func tunnel(conn io.ReadWriter, t target, header string) error {
	const maxAnswer = 16 << 10
	if _, err := fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\n", t, header); err != nil {
		return err
	}
	var answer strings.Builder
	for !strings.HasSuffix(answer.String(), "\n\r\n") && !strings.HasSuffix(answer.String(), "\n\n") {
		if _, err := io.CopyN(&answer, conn, 1); err != nil {
			return err
		}
		if answer.Len() > maxAnswer {
			return errors.New("its answer is over 16 KiB")
		}
	}
	var version string
	var status int
	if _, err := fmt.Sscan(answer.String(), &version, &status); err != nil {
		return errors.New("its answer is not HTTP")
	}
	if status/100 != 2 {
		return declinedError(status)
	}
	return nil
}
