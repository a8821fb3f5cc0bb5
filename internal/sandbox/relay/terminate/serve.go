package terminate

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"lena-exec/internal/sandbox/relay/inspect"
)

const (
	handshakeLimit = 30 * time.Second
	maxHeaderBytes = 128 << 10
	protocolHTTP1  = "http/1.1"
	protocolHTTP2  = "h2"
)

// connection is one connection of a command's, and those to the origin that serve it.
type connection struct {
	*Terminator
	origin    Origin
	secure    bool
	protocols []string // what the server is offered
	transport *http.Transport
	forward   *inspect.ForwardProxy

	spare   chan net.Conn // the first connection to the origin, until a request takes it
	failure error         // why there is none
	served  atomic.Bool

	// When the client's connection ends, so do those to the origin.
	alive context.Context
	end   context.CancelFunc
}

// Serve answers the requests on client, from which opening has been read, until it ends.
func (t *Terminator) Serve(client net.Conn, opening []byte, origin Origin) {
	const handshakeRecord = 22
	t.silence.Do(silenceLibraries)
	c := &connection{Terminator: t, origin: origin, secure: opening[0] == handshakeRecord, spare: make(chan net.Conn, 1)}
	plainHTTP2 := bytes.HasPrefix(opening, []byte("PRI "))
	c.transport = c.newTransport(plainHTTP2)
	c.alive, c.end = context.WithCancel(context.Background())
	defer c.end()
	ctx, cancel := context.WithTimeout(c.alive, handshakeLimit)
	defer cancel()

	closed := make(chan struct{})
	from := io.MultiReader(bytes.NewReader(opening), client)
	client = &observed{Conn: client, from: from, closed: sync.OnceFunc(func() { close(closed) })}
	if c.secure {
		secured := tls.Server(client, &tls.Config{GetConfigForClient: c.greet})
		if secured.HandshakeContext(ctx) != nil {
			return
		}
		client = secured
	} else {
		c.connect(ctx)
	}
	server := &http.Server{
		Handler: c, MaxHeaderBytes: maxHeaderBytes, DisableGeneralOptionsHandler: true, Protocols: new(http.Protocols),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(plainHTTP2)
	_ = server.Serve(&loneListener{client, closed})
	if !c.secure && !c.served.Load() {
		c.origin.Refused(refusedConnection(&c.origin, "only HTTP may be sent to it", "use https://"))
	}
}

// greet reaches the server before it answers the client, so that it offers HTTP/2 only if the server does.
func (c *connection) greet(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	cert, err := c.Authority.Certificate(c.origin.Policy(), c.origin.host())
	if err != nil {
		c.origin.Refused(refusedConnection(&c.origin, err.Error(), "ask the user to list the host by its name"))
		return nil, err
	}
	for _, protocol := range [...]string{protocolHTTP2, protocolHTTP1} {
		if slices.Contains(hello.SupportedProtos, protocol) {
			c.protocols = append(c.protocols, protocol)
		}
	}
	agreed := c.protocols // if the server fails, the client is told so in whatever it speaks
	if upstream, ok := c.connect(hello.Context()).(*tls.Conn); ok {
		if agreed = nil; upstream.ConnectionState().NegotiatedProtocol != "" {
			agreed = []string{upstream.ConnectionState().NegotiatedProtocol}
		}
	}
	return &tls.Config{Certificates: []tls.Certificate{*cert}, NextProtos: agreed, SessionTicketsDisabled: true}, nil
}

// connect makes the first connection to the origin.
func (c *connection) connect(ctx context.Context) net.Conn {
	var upstream net.Conn
	if upstream, c.forward, c.failure = c.dial(ctx); c.failure == nil {
		c.spare <- upstream
	}
	return upstream
}

// dial returns a connection on which a request may be written: over TLS, one to a verified server.
func (c *connection) dial(ctx context.Context) (net.Conn, *inspect.ForwardProxy, error) {
	plain, forward, err := c.origin.Dial(ctx)
	if err != nil {
		return nil, nil, err
	}
	release := context.AfterFunc(c.alive, func() { _ = plain.Close() })
	upstream := &observed{Conn: plain, from: plain, closed: func() { release() }}
	if !c.secure {
		return upstream, forward, nil
	}
	config := &tls.Config{
		ServerName: c.origin.host(), RootCAs: c.serverRoots(), NextProtos: c.protocols, ClientSessionCache: c.sessions,
	}
	secured := tls.Client(upstream, config)
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = upstream.Close()
		return nil, nil, err
	}
	return secured, nil, nil
}

// newTransport returns one that reaches the origin and nothing else.
func (c *connection) newTransport(plainHTTP2 bool) *http.Transport {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		select {
		case upstream := <-c.spare:
			return upstream, nil
		default:
			upstream, _, err := c.dial(ctx)
			return upstream, err
		}
	}
	transport := &http.Transport{
		DialContext: dial, DialTLSContext: dial, Proxy: c.proxy, Protocols: new(http.Protocols),
		DisableCompression: true, ExpectContinueTimeout: time.Second, MaxResponseHeaderBytes: 1 << 20,
		MaxConnsPerHost: 1, // else a burst of streams would each dial before the first knows that it has HTTP/2
	}
	transport.Protocols.SetHTTP1(!plainHTTP2)
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(plainHTTP2)
	return transport
}

// proxy has requests written as a forward proxy wants them, if the connection leads to one.
func (c *connection) proxy(*http.Request) (*url.URL, error) {
	if c.forward == nil {
		return nil, nil
	}
	return &url.URL{Scheme: "http", Host: "proxy.invalid"}, nil
}

// authorizeProxy adds the forward proxy's password.
func (c *connection) authorizeProxy(header http.Header) {
	if c.forward != nil && c.forward.Header != "" {
		name, value, _ := strings.Cut(strings.TrimSpace(c.forward.Header), ": ")
		header.Set(name, value)
	}
}

// observed is a connection that tells when it is closed. Its first bytes may have been read already.
type observed struct {
	net.Conn
	from   io.Reader
	closed func()
}

func (r *observed) Read(p []byte) (int, error) { return r.from.Read(p) }

func (r *observed) Close() error {
	defer r.closed()
	return r.Conn.Close()
}

// loneListener gives http.Server one connection, and ends when that is closed.
type loneListener struct {
	conn   net.Conn
	closed <-chan struct{}
}

func (l *loneListener) Accept() (net.Conn, error) {
	if conn := l.conn; conn != nil {
		l.conn = nil
		return conn, nil
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (l *loneListener) Close() error   { return nil }
func (l *loneListener) Addr() net.Addr { return &net.TCPAddr{} }
