package trust

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"slices"

	"lena-exec/internal/host/environ"
	"lena-exec/workspace"
)

// bundleVariables name the file in which some program looks for roots.
var bundleVariables = [...]string{
	"SSL_CERT_FILE", "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT",
	"HTTPLIB2_CA_CERTS", "NODE_EXTRA_CA_CERTS", "npm_config_cafile", "NPM_CONFIG_CAFILE", "DENO_CERT",
	"CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

// systemBundles are where Debian, Fedora, SUSE and Alpine keep theirs.
var systemBundles = [...]string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// OperatorsBundles returns the real paths of the files of roots that the operator's variables name.
func OperatorsBundles(env []string, cwd string) (files []string) {
	for _, name := range bundleVariables {
		if file := environ.Get(env, name); filepath.IsAbs(file) {
			files = append(files, file)
		} else if file != "" {
			files = append(files, filepath.Join(cwd, file))
		}
	}
	for _, dir := range filepath.SplitList(environ.Get(env, "SSL_CERT_DIR")) {
		if filepath.IsAbs(dir) && dir != "/etc/ssl/certs" { // the machine's own are read anyway
			inside, _ := filepath.Glob(dir + "/*")
			files = append(files, inside...)
		}
	}
	slices.Sort(files)
	files = slices.Compact(files)
	for i, file := range files {
		files[i] = workspace.RealPath(file)
	}
	return files
}

// Variables returns those that env lacks for programs that do not read the
// system's bundle by themselves. ownRoots is a file that holds the sandbox's roots alone.
func Variables(env []string, ownRoots string) (added []string) {
	add := func(file string, names ...string) {
		for _, name := range names {
			if environ.Get(env, name) == "" {
				added = append(added, name+"="+file)
			}
		}
	}
	add(ownRoots, "NODE_EXTRA_CA_CERTS", "DENO_CERT") // these add to the roots built into Node, Bun and Deno
	for _, bundle := range systemBundles {
		if _, err := os.Stat(bundle); err == nil {
			add(bundle, "SSL_CERT_FILE")
			return added
		}
	}
	add(ownRoots, "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO") // the image has no roots at all
	return added
}

// ServerRoots are what servers are verified against: the machine's roots, and those in the operator's bundles.
func ServerRoots(bundles []string, morePEM string) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, file := range bundles {
		if text, err := os.ReadFile(file); err == nil && !slices.Contains(systemBundles[:], file) {
			pool.AppendCertsFromPEM(text)
		}
	}
	pool.AppendCertsFromPEM([]byte(morePEM))
	return pool
}
