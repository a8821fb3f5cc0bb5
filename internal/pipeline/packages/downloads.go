package packages

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"html"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"time"

	"lena-exec/internal/egress"
	"lena-exec/internal/host/settings"
)

// probe finds the hosts from which one registry serves its files. It asks only
// for fixed names and for what the registry itself lists, so no project steers it.
type probe struct {
	*learner
	registry settings.Registry
	hosts    []string
	err      error // a failure to get an answer
}

func (p *probe) run(ctx context.Context) {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	base := strings.TrimSuffix(p.registry.URL, "/") + "/"
	switch p.registry.Tool {
	case "npm", "pnpm", "yarn", "bun":
		var latest struct{ Dist struct{ Tarball string } }
		page, _ := p.get(ctx, base+"npm/latest", true)
		_ = json.Unmarshal(page, &latest) // a private registry need not have it
		p.get(ctx, latest.Dist.Tarball, false)
	case "pip", "uv", "pdm":
		file := lastLink(p.get(ctx, base+"pip/", true))
		if file == "" {
			file = lastLink(p.get(ctx, lastLink(p.get(ctx, base, true)), true))
		}
		p.get(ctx, file, false)
	case "cargo":
		var config struct{ DL string }
		page, _ := p.get(ctx, base+"config.json", true)
		_ = json.Unmarshal(page, &config) // an index in git has none here
		if config.DL != "" && !strings.Contains(config.DL, "{") {
			config.DL += "/{crate}/{version}/download"
		}
		p.get(ctx, strings.NewReplacer("{crate}", "libc", "{version}", "0.2.0", "{prefix}", "li/bc",
			"{lowerprefix}", "li/bc").Replace(config.DL), false)
	case "go": // a proxy may send only large modules elsewhere
		p.get(ctx, base+"golang.org/toolchain/@v/v0.0.1-go1.22.0.linux-amd64.zip", false)
	case "maven":
		p.get(ctx, base+"junit/junit/4.13.2/junit-4.13.2.jar", false)
	}
}

// get follows redirects, and notes each host on the way. It returns the page, if wanted, and where that was.
func (p *probe) get(ctx context.Context, address string, wantsPage bool) (page []byte, at *url.URL) {
	const mostHops, largestPage = 5, 4 << 20
	for range mostHops {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil || !p.mayLeadTo(p.registry.URL, address) {
			return nil, nil
		}
		p.hosts = append(p.hosts, settings.Host(address))
		request.Header.Set("Accept", "text/html, */*;q=0.5")
		p.signIn(request)
		response, err := p.transport.RoundTrip(request)
		if err != nil {
			p.err = err
			return nil, nil
		}
		if wantsPage && response.StatusCode == http.StatusOK {
			page, _ = io.ReadAll(io.LimitReader(response.Body, largestPage)) // a part will do
		}
		_ = response.Body.Close()
		next, err := response.Location()
		if err != nil || response.StatusCode/100 != 3 {
			return page, request.URL
		}
		address = next.String()
	}
	return nil, nil
}

// signIn gives a token to its own host alone.
func (p *probe) signIn(request *http.Request) {
	for _, token := range p.tokens {
		isItsHost := settings.Host(token.Registry.URL) == settings.Host(request.URL.String())
		isBest := token.Registry.URL == p.registry.URL || request.Header.Get("Authorization") == ""
		if isItsHost && isBest && request.URL.Scheme == "https" {
			request.Header.Set("Authorization", token.Authorization())
		}
	}
}

// lastLink reads a page of Python's simple index.
func lastLink(page []byte, at *url.URL) string {
	links := regexp.MustCompile(`(?i)<a\s[^>]*?href=["']([^"']+)`).FindAllSubmatch(page, -1)
	if len(links) == 0 {
		return ""
	}
	link, err := at.Parse(html.UnescapeString(string(links[len(links)-1][1])))
	if err != nil {
		return ""
	}
	return link.String()
}

func newTransport(config *tls.Config) *http.Transport {
	dialer := net.Dialer{Control: refuseLinkLocal}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, TLSClientConfig: config, DisableKeepAlives: true,
	}
}

// refuseLinkLocal keeps a name in a redirect from leading the probe to where clouds serve credentials.
func refuseLinkLocal(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if err == nil && egress.Classify(egress.CanonicalAddr(to.Addr())) == egress.LinkLocal {
		return egress.ErrLinkLocal
	}
	return err
}
