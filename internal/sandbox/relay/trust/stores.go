package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"path"
	"strconv"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

// IsStore reports, by its name alone, whether a file is a system's or a runtime's list of roots.
func IsStore(file string) bool {
	dir, name := path.Split(file)
	switch dir { // where a company's CA is installed, which a tool's settings may name in place of the bundle
	case "/usr/local/share/ca-certificates/", "/etc/pki/ca-trust/source/anchors/", "/etc/ssl/certs/":
		return true
	}
	switch name {
	case "ca-certificates.crt", "ca-bundle.crt", "ca-bundle.pem", "tls-ca-bundle.pem", "cert.pem":
		return strings.HasPrefix(dir, "/etc/") || strings.HasPrefix(dir, "/var/lib/ca-certificates/") ||
			strings.HasPrefix(dir, "/nix/store/")
	case "cacert.pem": // Python's certifi, also inside pip; conda; botocore
		return strings.HasSuffix(dir, "/certifi/") || strings.HasSuffix(dir, "/ssl/") || strings.HasSuffix(dir, "/botocore/")
	case "cacerts.txt":
		return strings.HasSuffix(dir, "/httplib2/")
	case "roots.pem":
		return strings.HasSuffix(dir, "/grpc/_cython/_credentials/")
	case "cacerts", "java-cacerts":
		return strings.HasSuffix(dir, "/security/") || strings.HasSuffix(dir, "/java/") || dir == "/var/lib/ca-certificates/"
	}
	return false
}

// WithRoots returns the content of the store at file with roots added.
func WithRoots(file string, store []byte, roots []*x509.Certificate) ([]byte, error) {
	if strings.HasSuffix(file, "cacerts") {
		return javaStore(store, roots)
	}
	// Only certificates are kept: the file may be one that commands cannot read, with a key in it.
	var out bytes.Buffer
	for block, rest := pem.Decode(store); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "CERTIFICATE") {
			_ = pem.Encode(&out, block) // a buffer takes all
		}
	}
	for _, root := range roots {
		_ = pem.Encode(&out, &pem.Block{Type: "CERTIFICATE", Bytes: root.Raw})
	}
	return out.Bytes(), nil
}

// javaStore writes JKS, which every Java reads. From 18 on, Java's own store is PKCS #12 without a password.
func javaStore(store []byte, roots []*x509.Certificate) ([]byte, error) {
	const password, jksMagic = "changeit", "\xfe\xed\xfe\xed"
	all := keystore.New()
	var own []*x509.Certificate
	var err error
	if bytes.HasPrefix(store, []byte(jksMagic)) {
		err = all.Load(bytes.NewReader(store), []byte(password))
	} else if own, err = pkcs12.DecodeTrustStore(store, ""); err != nil {
		own, err = pkcs12.DecodeTrustStore(store, password)
	}
	if err != nil {
		return nil, err
	}
	for i, cert := range append(own, roots...) {
		entry := keystore.TrustedCertificateEntry{
			CreationTime: cert.NotBefore,
			Certificate:  keystore.Certificate{Type: "X.509", Content: cert.Raw},
		}
		if err := all.SetTrustedCertificateEntry("root-"+strconv.Itoa(i), entry); err != nil {
			return nil, err
		}
	}
	var out bytes.Buffer
	err = all.Store(&out, []byte(password))
	return out.Bytes(), err
}
