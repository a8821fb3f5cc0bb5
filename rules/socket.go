package rules

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"lena-exec/parse"
)

// engineSockets are the usual names of the sockets through which a container
// engine takes orders. Whoever can talk to one is root on the host.
const engineSockets = "docker.sock dockershim.sock cri-dockerd.sock docker.raw.sock podman.sock containerd.sock " +
	"containerd.sock.ttrpc docker-containerd.sock crio.sock buildkitd.sock balena-engine.sock"

// IsEngineSocket reports whether a path names a container engine's socket.
func IsEngineSocket(name string) bool { return parse.OneOf(path.Base(name), engineSockets) }

// namesEngineSocket also knows a glob, such as /run/dock*.sock or /var/run/docker.s*.
func namesEngineSocket(name string) bool {
	if IsEngineSocket(name) {
		return true
	}
	dir, base := path.Split(path.Clean(name))
	isNarrowGlob := strings.ContainsAny(base, "*?[") && len(strings.Trim(base, "*?")) >= 3 && len(base) <= 64
	mayBeInRun := strings.Contains(dir, "/run/") || strings.ContainsAny(dir, "*?[")
	if !isNarrowGlob || !mayBeInRun {
		return false
	}
	return slices.ContainsFunc(strings.Fields(engineSockets), func(socket string) bool {
		return parse.Match(base, socket)
	})
}

// holdsEngineSocket reports whether a clean path is a directory above the usual place of such a socket.
func (in *inspection) holdsEngineSocket(dir string) bool {
	if rest, ok := strings.CutPrefix(dir, in.home+"/"); ok && in.home != "" {
		return parse.OneOf(rest, ".docker/run .docker/desktop .colima .colima/default .rd .orbstack/run")
	}
	rest, ok := strings.CutPrefix(strings.TrimPrefix(dir, "/var"), "/run")
	if !ok {
		return dir == "/var"
	}
	if user, ok := strings.CutPrefix(rest, "/user"); ok {
		_, rest, _ = strings.Cut(strings.TrimPrefix(user, "/"), "/")
	}
	const engineDirectories = "docker docker/containerd podman containerd crio buildkit k3s k3s/containerd"
	return rest == "" || parse.OneOf(strings.TrimPrefix(rest, "/"), engineDirectories)
}

func (in *inspection) engineSocket(at parse.Span, action, socket string) {
	in.report(DockerSocket, at, action+" the container engine's socket "+shorten(socket),
		"that is root on the host; run the program directly, or leave this step to the operator")
}

// socketIn returns the engine's socket that a word names, in whatever address syntax.
func socketIn(word string) (socket string, found bool) {
	if decoded, err := url.PathUnescape(word); err == nil {
		word = decoded
	}
	for part := range strings.FieldsFuncSeq(word, func(r rune) bool { return strings.ContainsRune(":,='\" ()", r) }) {
		if at := strings.Index(part, ".sock/"); at >= 0 { // a URL, with the request's path after it
			part = part[:at+len(".sock")]
		}
		if namesEngineSocket(part) {
			return path.Clean(part), true
		}
	}
	return "", false
}

// isEngineAddress is for values that can only mean an engine, such as that of -H.
// A remote engine is a matter for the network policy.
func isEngineAddress(address string) bool {
	scheme, rest, ok := strings.Cut(address, "://")
	if !ok {
		scheme, rest = "tcp", address
	}
	host, _, _ := strings.Cut(rest, ":")
	isLocalSocket := parse.OneOf(strings.ToLower(scheme), "unix fd npipe") ||
		strings.HasPrefix(address, "/") || strings.HasPrefix(address, "unix:")
	isThisHost := parse.OneOf(host, "localhost 127.0.0.1 0.0.0.0 172.17.0.1 host.docker.internal") ||
		strings.HasPrefix(rest, ":")
	return isLocalSocket || namesEngineSocket(address) || (scheme == "tcp" && isThisHost)
}

func (in *inspection) engineVariable(e parse.Export) {
	const variables = "DOCKER_HOST CONTAINER_HOST CONTAINERD_ADDRESS CONTAINER_RUNTIME_ENDPOINT BUILDKIT_HOST"
	if parse.OneOf(e.Name, variables) && isEngineAddress(e.Value) {
		in.engineSocket(e.Span, e.Name+" names", e.Value)
	}
}

// socketUser judges the programs that dial, link or mount what they are given.
func (in *inspection) socketUser(c *parse.Command) {
	var candidates []string
	switch c.Name {
	case "curl":
		a := parse.CurlArguments(c.Args)
		candidates = a.Values("--unix-socket --abstract-unix-socket")
		for _, address := range a.Operands {
			host, _, _ := strings.Cut(strings.TrimPrefix(address, "http://"), "/")
			if strings.HasSuffix(host, ":2375") && isEngineAddress(host) {
				in.engineSocket(c.Span, "curl would reach", host)
			}
		}
	case "http", "https", "xh", "wget", "websocat":
		for _, word := range c.Args {
			if strings.Contains(word, "unix:") && !strings.Contains(word, " ") {
				candidates = append(candidates, word)
			}
		}
	case "ssh":
		candidates = parse.Grammar{Short: "LRWiloFpJ"}.Parse(c.Args).Values("-L -R -W")
	case "cp", "mv":
		candidates = slices.DeleteFunc(slices.Clone(c.Args), func(word string) bool {
			return !strings.Contains(word, "/run/")
		})
	default:
		candidates = c.Args
	}
	for _, word := range candidates {
		if socket, found := socketIn(word); found {
			in.engineSocket(c.Span, c.Name+" would reach", socket)
			return
		}
	}
	operands := parse.Grammar{Short: "to"}.Parse(c.Args).Operands
	if parse.OneOf(c.Name, "ln mount") && len(operands) > 1 {
		if in.holdsEngineSocket(parse.Resolve(c.Dir, operands[0])) {
			in.engineSocket(c.Span, c.Name+" would reach", "in "+operands[0])
		}
	}
}

// socketOption finds the socket as the value of any program's option, such as --docker-host.
func (in *inspection) socketOption(c *parse.Command) {
	for i, word := range c.Args {
		name, value, attached := strings.Cut(word, "=")
		if !strings.HasPrefix(name, "--") ||
			!slices.ContainsFunc([]string{"sock", "host", "endpoint", "addr"}, func(part string) bool {
				return strings.Contains(name, part)
			}) {
			continue
		}
		if !attached && i+1 < len(c.Args) {
			value = c.Args[i+1]
		}
		if socket, found := socketIn(value); found {
			in.engineSocket(c.Span, shorten(c.Name)+" would reach", socket)
		}
	}
}

// interpreter looks for a program that dials the socket, and for setup.py's upload.
func (in *inspection) interpreter(c *parse.Command) {
	for _, name := range c.Dials {
		if socket, found := socketIn(name); found {
			in.engineSocket(c.Span, c.Name+" would reach", socket)
		}
	}
	if len(c.Args) > 1 && path.Base(c.Args[0]) == "setup.py" && slices.Contains(c.Args, "upload") {
		in.published(c)
	}
}

// runtimeClient judges the low-level clients of containerd, CRI and BuildKit.
func (in *inspection) runtimeClient(c *parse.Command) {
	a := parse.Grammar{
		Short: "arin",
		Long:  "address runtime-endpoint image-endpoint addr namespace mount device cap-add",
	}.Parse(c.Args)
	for _, option := range a.Options {
		if _, found := socketIn(option.Value); found {
			in.engineSocket(c.Span, c.Name+" would reach", option.Value)
		} else {
			in.containerOption(c, option)
		}
	}
}
