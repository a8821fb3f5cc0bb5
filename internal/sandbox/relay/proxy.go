package relay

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

	"lena-exec/internal/host/environ"
	"lena-exec/internal/sandbox/rawsock"
	"lena-exec/internal/sandbox/relay/inspect"
)

// WithoutProxies returns env without proxy settings. Commands connect as if there
// were no proxy, and the relay uses it for them, so they never see its password.
func WithoutProxies(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		switch strings.ToLower(name) {
		case "http_proxy", "https_proxy", "all_proxy", "ftp_proxy", "grpc_proxy",
			"npm_config_proxy", "npm_config_http_proxy", "npm_config_https_proxy",
			"yarn_proxy", "yarn_http_proxy", "yarn_https_proxy",
			"global_agent_http_proxy", "global_agent_https_proxy",
			"pip_proxy", "cargo_http_proxy":
			return value != ""
		}
		return false
	})
}

// proxies picks the machine's proxy for a URL. It is nil if there is none.
type proxies func(*url.URL) (*url.URL, error)

func readProxies(env []string) proxies {
	setting := func(name string) string {
		return cmp.Or(environ.Get(env, name), environ.Get(env, strings.ToUpper(name)))
	}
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
// An address of this machine or its link would mean something else to a proxy.
func (p proxies) pick(t Target) *url.URL {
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

func (p proxies) serve(t Target) bool { return p.pick(t) != nil }

// dial returns a connection that leads to t. If the proxy tunnels only TLS, as
// many do, it is a plain one, on which requests must be rewritten as forward says.
// Errors never quote the proxy's URL, which may hold its password.
func (p proxies) dial(ctx context.Context, t Target) (_ rawsock.Stream, forward *inspect.ForwardProxy, _ error) {
	switch via := p.pick(t); via.Scheme {
	case "http":
		return dialHTTP(ctx, via, t)
	case "socks5", "socks5h":
		upstream, err := dialSOCKS(ctx, via, t)
		return upstream, nil, err
	}
	return nil, nil, errors.New("the upstream proxy is neither http:// nor socks5://")
}

func dialHTTP(ctx context.Context, via *url.URL, t Target) (rawsock.Stream, *inspect.ForwardProxy, error) {
	var header string
	if via.User != nil {
		password, _ := via.User.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(via.User.Username() + ":" + password))
		header = "Proxy-Authorization: Basic " + credentials + "\r\n"
	}
	upstream, err := reachProxy(ctx, via, "80", func(conn net.Conn) error { return tunnel(conn, t, header) })
	if _, declined := errors.AsType[declinedError](err); !declined || t.port != 80 {
		return upstream, nil, err
	}
	forward := &inspect.ForwardProxy{Origin: "http://" + strings.TrimSuffix(t.String(), ":80"), Header: header}
	upstream, err = reachProxy(ctx, via, "80", func(net.Conn) error { return nil })
	return upstream, forward, err
}

func dialSOCKS(ctx context.Context, via *url.URL, t Target) (rawsock.Stream, error) {
	var auth *proxy.Auth
	if via.User != nil {
		password, _ := via.User.Password()
		auth = &proxy.Auth{User: via.User.Username(), Password: password}
	}
	return reachProxy(ctx, via, "1080", func(conn net.Conn) error {
		socks, err := proxy.SOCKS5("tcp", conn.RemoteAddr().String(), auth, dialled{conn})
		if err == nil {
			_, err = socks.Dial("tcp", t.String())
		}
		return err
	})
}

// dialled hands a connection to code that wants to dial.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }

// handshake tells a proxy where to connect.
type handshake func(net.Conn) error

func reachProxy(ctx context.Context, via *url.URL, defaultPort string, greet handshake) (rawsock.Stream, error) {
	address := net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), defaultPort))
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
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

// declinedError is the status with which a proxy refused a tunnel.
type declinedError int

func (e declinedError) Error() string { return "status " + strconv.Itoa(int(e)) }

// tunnel asks for a connection to t. It reads the answer byte by byte, because
// what follows may already be the server's greeting.
func tunnel(conn io.ReadWriter, t Target, header string) error {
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
