package sockets

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"lena-exec/internal/host/environ"
	"lena-exec/rules"
	"lena-exec/seccomp"
)

// unixPeer is a unix socket that a command may reach.
type unixPeer struct {
	key string // the same under every name of it
	fd  int    // the judged socket file, opened with O_PATH; -1 for an abstract name
	// via is the address to connect to. It leads through fd, so a command that
	// swaps the file for a link after it was judged gains nothing.
	via address
	own bool // made by this workspace's commands
}

func (p unixPeer) close() { unix.Close(p.fd) }

func fileKey(stat *unix.Stat_t) string { return fmt.Sprintf("file %d %d", stat.Dev, stat.Ino) }

func abstractKey(inode uint64, name string) string { return fmt.Sprintf("abstract %d %s", inode, name) }

func (b *Broker) connectUnix(c *seccomp.Call, s *socket, to address) error {
	defer b.sweepSoon()
	peer, err := b.findUnix(c, to, s.kind)
	if err != nil {
		if isOptionalService(to.name) {
			b.release(s) // the C library closes it next, so spare the sweeper its search
		}
		return err
	}
	defer peer.close()
	if err := s.startConnect(peer.via); err != nil {
		return err
	}
	// A socket mounted from another machine's view shows its true name only now.
	// Another thread could write first, but only to a socket that the user listed.
	if !peer.own && rules.IsEngineSocket(peerName(s.fd).name) {
		_ = unix.Shutdown(s.fd, unix.SHUT_RDWR)
		err = b.refuseEngine(c, to.String())
	}
	s.connected = err == nil
	b.release(s)
	return err
}

// findUnix judges the socket that an address names now.
func (b *Broker) findUnix(c *seccomp.Call, to address, kind int) (unixPeer, error) {
	switch {
	case to.family != unix.AF_UNIX || to.name == "":
		return unixPeer{}, unix.EINVAL
	case to.abstract():
		return b.findAbstract(c, to, kind)
	case rules.IsEngineSocket(to.name):
		return unixPeer{}, b.refuseEngine(c, to.name)
	}
	fd, path, err := b.host.Locate(c, to.name)
	if err != nil {
		return unixPeer{}, err
	}
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	peer := unixPeer{
		key: fileKey(&stat),
		via: address{family: unix.AF_UNIX, name: "/proc/self/fd/" + strconv.Itoa(fd)},
		fd:  fd,
	}
	peer.own = b.claims.has(peer.key)
	switch {
	case err != nil || stat.Mode&unix.S_IFMT != unix.S_IFSOCK:
		err = unix.ECONNREFUSED
	case rules.IsEngineSocket(path) || (!peer.own && b.isEngineFile(peer.key)):
		err = b.refuseEngine(c, to.name)
	case peer.own || b.listsSocket(path):
		return peer, nil
	case isLeftOver(peer.via):
		err = unix.ECONNREFUSED // which tells a program to remove the file and start its server again
	default:
		err = b.refuseUnix(c, to, path)
	}
	peer.close()
	return unixPeer{}, err
}

// findAbstract judges a name that has no file, by the socket that is bound to it.
func (b *Broker) findAbstract(c *seccomp.Call, to address, kind int) (unixPeer, error) {
	peer := unixPeer{key: to.name, via: to, fd: -1}
	if kind == unix.SOCK_DGRAM && b.inboxes[peer.key] != nil {
		peer.own = true
		return peer, nil
	}
	if strings.HasPrefix(to.String(), "@/containerd-shim/") || rules.IsEngineSocket(to.name[1:]) {
		return peer, b.refuseEngine(c, to.String())
	}
	taken := false
	for _, named := range namedSockets() {
		if named.kind == kind && named.name == to.String() {
			taken = true
			peer.own = peer.own || b.claims.has(abstractKey(named.inode, to.name))
		}
	}
	switch {
	case peer.own || b.listsSocket(to.String()):
		return peer, nil
	case taken:
		return peer, b.refuseUnix(c, to, to.String())
	}
	return peer, unix.ECONNREFUSED
}

// isOptionalService knows the sockets that libraries try and do without.
func isOptionalService(path string) bool {
	if path == "/dev/log" || strings.HasPrefix(path, "/var/lib/sss/pipes/") {
		return true
	}
	inRun, _ := strings.CutPrefix(strings.TrimPrefix(path, "/var"), "/run/")
	service, _, _ := strings.Cut(inRun, "/")
	switch service {
	case "nscd", "nslcd", "systemd", "avahi-daemon", "samba", "dbus":
		return inRun != path
	}
	return false
}

// listsSocket matches a real path or an abstract name against the manifest.
// It follows an entry's symlinks only in the system's directories: elsewhere a
// command might have put one there, to a socket that is not listed.
func (b *Broker) listsSocket(name string) bool {
	return slices.ContainsFunc(b.spec.UnixSockets, func(entry string) bool {
		isSystems := strings.HasPrefix(entry, "/run/") || strings.HasPrefix(entry, "/var/run/") || entry == "/dev/log"
		if isSystems {
			if resolved, err := filepath.EvalSymlinks(entry); err == nil {
				return resolved == name
			}
			entry = strings.TrimPrefix(entry, "/var")
		}
		matches, _ := doublestar.Match(entry, name)
		return matches || entry == name
	})
}

// isLeftOver reports whether no socket is bound to a file any more. Connecting
// a datagram socket tells without the owner noticing.
func isLeftOver(file address) bool {
	probe, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|typeFlags, 0)
	if err != nil {
		return false
	}
	defer unix.Close(probe)
	return errors.Is(connectTo(probe, file), unix.ECONNREFUSED)
}

// isEngineFile finds a container engine's socket behind a hard link or a mount.
func (b *Broker) isEngineFile(key string) bool {
	var paths []string
	for _, variable := range [...]string{"DOCKER_HOST", "CONTAINER_HOST", "BUILDKIT_HOST"} {
		if path, ok := strings.CutPrefix(environ.Get(b.hostEnv, variable), "unix://"); ok {
			paths = append(paths, path)
		}
	}
	for _, named := range namedSockets() {
		if rules.IsEngineSocket(named.name) {
			paths = append(paths, named.name)
		}
	}
	return slices.ContainsFunc(paths, func(path string) bool {
		var stat unix.Stat_t
		return unix.Stat(path, &stat) == nil && fileKey(&stat) == key
	})
}

type namedSocket struct {
	kind  int
	inode uint64
	name  string // with "@" for each NUL
}

// namedSockets lists the bound unix sockets of this network namespace.
func namedSockets() (found []namedSocket) {
	const kindField, inodeField = 4, 6
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		var fields [inodeField + 1]string
		rest := strings.TrimSuffix(line, "\n")
		for i := range fields {
			fields[i], rest, _ = strings.Cut(strings.TrimLeft(rest, " "), " ")
		}
		kind, _ := strconv.ParseUint(fields[kindField], 16, 16)
		if inode, err := strconv.ParseUint(fields[inodeField], 10, 64); err == nil && rest != "" {
			found = append(found, namedSocket{int(kind), inode, rest})
		}
	}
	return found
}
