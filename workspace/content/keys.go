package content

import (
	"bytes"
	"encoding/asn1"
	"encoding/base64"
	"regexp"
	"strings"
	"sync"
)

// lazily compiles an expression at its first use, so that start-up pays nothing.
func lazily(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	// keyHeader starts a key of PEM, OpenSSH, OpenPGP, ssh.com or OpenVPN.
	keyHeader = lazily(`BEGIN [A-Z0-9 ]*(?:PRIVATE KEY(?: BLOCK)?|OpenVPN Static key V1) ?-{4,5}`)
	// keyLine is longer than any word of prose or name in source code.
	keyLine = lazily(`[A-Za-z0-9+/]{32}`)
	// shortBody is all that stands between a header and its footer, if that is nothing but words.
	shortBody = lazily(`^(?:\s|\\[nr])*\w(?:[\w+/=\s-]|\\[nr])*$`)
	// otherKeys are age's, PuTTY's, and a JSON Web Key's private part.
	otherKeys = lazily(`AGE-SECRET-KEY-1[0-9A-Z]{20}|Private-Lines: \d|"d"\s*:\s*"[\w-]{40}`)
	// encodedPEM starts with "-----BEGIN" in base64, as in a kubeconfig or a Kubernetes secret.
	encodedPEM = lazily(`LS0tLS1CRUdJT[A-Za-z0-9+/]+`)

	// publicParts may be given to anyone: certificates and public keys, and the comments and titles of a bundle.
	publicParts = lazily(`(?m)^-----BEGIN ` + publicLabel + `-----(?:\s|[\w+/=]|^(?:Version|Comment):.*$)*` +
		`-----END ` + publicLabel + `-----|^(?:ssh-|ecdsa-|sk-)\S+ AAAA.*$|^.*\n={3,}\r?$|^(?:#|subject=|issuer=).*$`)
)

const publicLabel = `[A-Z0-9 ]*(?:CERTIFICATE|CERTIFICATE REQUEST|PUBLIC KEY|PUBLIC KEY BLOCK|CRL|DH PARAMETERS)`

// HoldsPrivateKey finds a key in any common form. A mere mention of one, as in
// a parser's source or a template's placeholder, does not count.
func HoldsPrivateKey(content []byte) bool {
	if isProgram := bytes.HasPrefix(content, []byte("\x7fELF")); isProgram {
		return false // ssh and keytool start often, and need no decoding
	}
	text, isText := AsText(content)
	if !isText {
		return isBinaryKey(content)
	}
	return hasPrivateKey(text)
}

// MayHoldPrivateKey is for a file that exists to hold keys or certificates:
// there a mention counts, and so does an encoding that cannot be read.
func MayHoldPrivateKey(content []byte) bool {
	if isCertificate(content) {
		return false
	}
	return secretUnlessText(content, func(text string) bool { return strings.Contains(text, "PRIVATE KEY") })
}

// NotPlainlyPublic is false only of a file that has certificates or public keys, and nothing else.
func NotPlainlyPublic(content []byte) bool {
	return secretUnlessText(content, func(text string) bool {
		hasPublicPart := containsAny(text, "-----END ", " AAAA")
		return !hasPublicPart || strings.TrimSpace(publicParts().ReplaceAllString(text, "")) != ""
	})
}

func hasPrivateKey(text string) bool {
	if hasArmoredKey(text) {
		return true
	}
	// Plain searches come first, since they are far quicker than the expressions.
	if containsAny(text, "AGE-SECRET-KEY-", "PuTTY-User-Key-File", `"kty"`) && otherKeys().MatchString(text) {
		return true
	}
	if !strings.Contains(text, "LS0tLS1CRUdJT") {
		return false
	}
	for _, encoded := range encodedPEM().FindAllString(text, -1) {
		decoded, _ := base64.RawStdEncoding.DecodeString(encoded) // what comes before an error still counts
		if strings.Contains(string(decoded), "PRIVATE KEY") {
			return true
		}
	}
	return false
}

func hasArmoredKey(text string) bool {
	if !containsAny(text, "PRIVATE KEY", "OpenVPN Static key") {
		return false
	}
	const longestPreamble = 400 // headers such as Proc-Type and Comment come before the key itself
	for _, header := range keyHeader().FindAllStringIndex(text, -1) {
		after := text[header[1]:min(len(text), header[1]+longestPreamble)]
		body, _, _ := strings.Cut(after, "----")
		isBlankToFill := containsAny(strings.ToLower(body), "your", "paste", "xxxx", "here")
		if !isBlankToFill && shortBody().MatchString(body) {
			return true
		}
		if line := keyLine().FindString(body); strings.Trim(line, "xX") != "" {
			return true
		}
	}
	return false
}

// isBinaryKey knows the forms that start with a version number (PKCS #1, #8 and
// #12, SEC 1), an encrypted PKCS #8 key, and OpenPGP's secret key packet.
func isBinaryKey(content []byte) bool {
	// The outline comes first: each certificate would fail both forms, and asn1 is slow to say why.
	var outline struct{ First, Second asn1.RawValue }
	if parsesAs(content, &outline) {
		var versioned struct{ Version int }
		if outline.First.Tag == asn1.TagInteger && parsesAs(content, &versioned) {
			return versioned.Version <= 3
		}
		var encrypted struct {
			Algorithm struct{ ID asn1.ObjectIdentifier }
			Key       []byte
		}
		if outline.Second.Tag == asn1.TagOctetString && parsesAs(content, &encrypted) {
			return true
		}
	}
	// The packet's tag and length, then version 4 of the format.
	const shortPacket, longPacket, version = 0x94, 0x95, 4
	if len(content) < 4 {
		return false
	}
	return (content[0] == shortPacket && content[2] == version) || (content[0] == longPacket && content[3] == version)
}

// isCertificate knows the outline of a certificate or revocation list in binary form.
func isCertificate(content []byte) bool {
	var signed struct {
		Body, Algorithm asn1.RawValue
		Signature       asn1.BitString
	}
	return parsesAs(content, &signed)
}

// parsesAs reports whether content is one ASN.1 value that starts with the fields of form, and fills those in.
func parsesAs[T any](content []byte, form *T) bool {
	rest, err := asn1.Unmarshal(content, form)
	return err == nil && len(rest) == 0
}
