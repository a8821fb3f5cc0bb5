//go:build registry || bench

package network

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lena-exec/test/testbed"
)

const registryHost = "registry.wild.test"

// serveVerdaccio puts a registry that wants a login behind the company's TLS, and returns a token for it.
func (a *api) serveVerdaccio() string {
	const address = "http://127.0.0.1:4873"
	program := os.Getenv("LENA_TEST_VERDACCIO")
	if program == "" {
		testbed.Missing(a.t, "verdaccio; run make test-registry")
	}
	config := filepath.Join(a.t.TempDir(), "config.yaml")
	a.check(os.WriteFile(config, []byte(`{storage: ./storage, auth: {htpasswd: {file: ./users, algorithm: sha1}}, web: {enable: false},
  listen: "127.0.0.1:4873", packages: {"**": {access: $authenticated, publish: $authenticated}}, log: {level: fatal}}`), 0o600))
	server := exec.CommandContext(a.t.Context(), program, "--config", config)
	a.check(server.Start())
	a.t.Cleanup(func() { _ = server.Wait() })
	target, _ := url.Parse(address)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}}
	listener := tls.NewListener(a.listen("tcp", ":4443"), a.config.Clone())
	go func() { _ = http.Serve(listener, proxy) }()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		request, _ := http.NewRequest(http.MethodPut, address+"/-/user/org.couchdb.user:me", strings.NewReader(`{"name":"me","password":"dummy-pass"}`))
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		if err == nil {
			defer response.Body.Close()
			var login struct{ Token string }
			a.check(json.NewDecoder(response.Body).Decode(&login))
			return login.Token
		} else if time.Since(start) > time.Minute {
			a.check(err)
		}
	}
}

// useRegistry gives a bed the registry's token, and a project that depends on count packages.
func (a *api) useRegistry(bed *testbed.Bed, manifest, registryToken string, count int) {
	a.operator(bed, manifest+"\nrules: {high-impact: off}") // which would ask before any publishing gets to the relay
	bed.Setenv("API_TOKEN", registryToken)
	bed.Setenv("npm_config_cafile", bed.Getenv("SSL_CERT_FILE"))
	bed.Setenv("npm_config_fetch_retries", "0")
	const at = "//" + registryHost + ":4443/"
	bed.Write(".npmrc", "registry=https:"+at+"\n"+at+":_authToken=${API_TOKEN}\naudit=false\nfund=false\nupdate-notifier=false\n")
	var wanted []string
	for i := range count {
		bed.Write(fmt.Sprintf("p%d/package.json", i), fmt.Sprintf(`{"name": "@acme/p%d", "version": "1.0.0"}`, i))
		bed.Write(fmt.Sprintf("p%d/index.js", i), "module.exports = 'from the registry'\n")
		wanted = append(wanted, fmt.Sprintf(`"@acme/p%d": "1"`, i))
	}
	bed.Write("package.json", `{"name": "app", "dependencies": {`+strings.Join(wanted, ",")+"}}")
}

const forRegistry = "credentials: {API_TOKEN: ['" + registryHost + ":4443']}\n"

// TestRegistry is "make test-registry".
func TestRegistry(t *testing.T) {
	w := isolate(t, "npm")
	if w == nil {
		return
	}
	a := w.serveAPI()
	registryToken, bed := a.serveVerdaccio(), testbed.New(t, testbed.Ordinary())
	a.useRegistry(bed, forRegistry, registryToken, 1)
	bed.Works("npm publish ./p0")
	a.useRegistry(bed, forRegistry+"network: [{host: '"+registryHost+":4443', download_only: true}]", registryToken, 1)
	prints(t, bed, `npm install -s && npm ci -s --cache empty && node -p 'require("@acme/p0")'`, "from the registry")
	refused(t, bed, "(cd p0 && npm version patch) && npm publish ./p0", "download only")
	prints(t, bed, "npm view @acme/p0 version", "1.0.0")
}
