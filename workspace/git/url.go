package git

import (
	"net/url"
	"path"
	"strconv"
	"strings"
)

// mayReach reports whether a command could itself fetch from a remote's URL.
func (s Site) mayReach(address string) bool {
	if isPath(address) {
		return s.isReadablePath(address)
	}
	host, port, plain := hostOf(address)
	// Whoever allows a host for the web does not list its ssh port too.
	return plain && (s.MayContact(host, port) || (port == sshPort && s.MayContact(host, httpsPort)))
}

const (
	sshPort   = 22
	httpsPort = 443
)

// isPath tells a local repository from host:path as git does: by a slash before any colon.
func isPath(address string) bool {
	beforeColon, _, hasColon := strings.Cut(address, ":")
	return !hasColon || strings.Contains(beforeColon, "/") || strings.HasPrefix(address, "file:///")
}

func (s Site) isReadablePath(address string) bool {
	name, isURL := strings.CutPrefix(address, "file://")
	isExpanded := strings.HasPrefix(name, "~") || (isURL && strings.Contains(name, "%"))
	if !isPath(address) || isExpanded {
		return false
	}
	if !path.IsAbs(name) {
		name = s.workTree() + "/" + name
	}
	return s.MayRead(name) && s.MayRead(name+"/.git") // git tries both
}

// hostOf returns the host in a URL or in user@host:path. It is not plain if git,
// curl or ssh might see another host in it.
func hostOf(address string) (host string, port uint16, plain bool) {
	if strings.Contains(address, "@[") { // git takes what follows for the host, even in the path
		return "", 0, false
	}
	if !strings.Contains(address, "://") {
		authority, _, _ := strings.Cut(address, ":")
		address = "ssh://" + authority
	}
	scheme, rest, _ := strings.Cut(address, "://")
	authority, _, _ := strings.Cut(rest, "/")
	unclear := `\#?%` // git decodes a URL before it looks for the host
	if strings.HasPrefix(scheme, "http") {
		unclear = `\#?`
	}
	parsed, err := url.Parse(scheme + "://" + authority)
	isUnclear := strings.ContainsAny(authority, unclear) || strings.Count(authority, "@") > 1
	if err != nil || isUnclear {
		return "", 0, false
	}
	if parsed.Port() != "" {
		stated, err := strconv.ParseUint(parsed.Port(), 10, 16)
		return parsed.Hostname(), uint16(stated), err == nil
	}
	port, plain = map[string]uint16{
		"https": httpsPort, "http": 80, "git": 9418, "ssh": sshPort, "git+ssh": sshPort, "ssh+git": sshPort,
	}[scheme]
	return parsed.Hostname(), port, plain
}
