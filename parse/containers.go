package parse

import "strings"

// Container is a call of a container engine's client, such as docker.
type Container struct {
	Global  Arguments // the client's own options
	Compose bool
	Project Arguments // compose's own options
	Verb    string    // such as "run" or "volume create"; "container run" is "run"
	// Arguments follow the verb. For run, create and exec the options end at
	// the image or container, since the words after it are its program's.
	Arguments
}

// runSwitches are the long options of run, create and exec that take no value.
const runSwitches = "detach interactive tty rm rmi privileged init read-only read-only-tmpfs publish-all " +
	"no-healthcheck oom-kill-disable sig-proxy disable-content-trust quiet help use-api-socket replace no-hosts " +
	"no-hostname env-host http-proxy rootfs tls-verify unsetenv-all passwd latest no-deps no-TTY no-tty " +
	"service-ports use-aliases build remove-orphans quiet-pull dry-run no-resolve-image with-registry-auth " +
	"insecure-registry net-host"

// ContainerOf reads the words of docker, podman, nerdctl and their compose tools.
func ContainerOf(c *Command) (k Container, ok bool) {
	args := c.Args
	switch c.Name {
	case "docker", "podman", "nerdctl", "podman-remote", "finch", "buildah":
		k.Global = Grammar{
			Short: "Hcla", InOrder: true,
			Long: "host context config log-level tlscacert tlscert tlskey url connection identity root runroot " +
				"runtime storage-driver storage-opt cgroup-manager address namespace snapshotter tmpdir " +
				"events-backend",
		}.Parse(args)
		if args = k.Global.Operands; len(args) > 0 && args[0] == "compose" {
			k.Compose, args = true, args[1:]
		}
	case "docker-compose", "podman-compose":
		k.Compose = true
	default:
		return k, false
	}
	if k.Compose {
		k.Project = Grammar{
			Short: "fpH", InOrder: true,
			Long: "file project-name project-directory env-file profile ansi progress parallel host context log-level",
		}.Parse(args)
		args = k.Project.Operands
	}
	if len(args) > 1 && OneOf(args[0], "container image buildx builder") {
		args = args[1:]
	}
	if len(args) > 0 {
		k.Verb, args = args[0], args[1:]
	}
	if len(args) > 0 && OneOf(k.Verb, "service volume context pod stack kube play system manifest plugin") {
		k.Verb, args = k.Verb+" "+args[0], args[1:]
	}
	switch k.Verb {
	case "run", "exec", "service create", "create":
		k.Arguments = runArguments(args)
	default:
		k.Arguments = Grammar{
			Short: "ftovc",
			Long: "file tag opt output network net allow cap-add security-opt device volume mount docker build-arg " +
				"secret ssh label compose-file pid ipc uts userns share scale pull exit-code-from timeout",
		}.Parse(args)
	}
	return k, true
}

func runArguments(args []string) Arguments {
	grammar := Grammar{Short: "acehlmpuvw", Long: "name label env entrypoint", Switches: runSwitches, InOrder: true}
	a := grammar.Parse(args)
	// An unknown word is more options, not the image, if options and an image follow it.
	for len(a.Operands) > 2 && isHole(a.Operands[0]) &&
		(strings.HasPrefix(a.Operands[1], "-") || isHole(a.Operands[1])) {
		rest := grammar.Parse(a.Operands[1:])
		if len(rest.Operands) == 0 {
			break
		}
		a.Options, a.Operands = append(a.Options, rest.Options...), rest.Operands
	}
	return a
}

func (in *interpreter) container(c *Command, k Container) {
	in.uses(c, Read, k.Values("--env-file")...)
	if k.Verb != "run" && k.Verb != "exec" {
		in.printDerived("")
		return
	}
	args := withoutDashes(k.From(1))
	if entrypoint := k.Value("--entrypoint"); entrypoint != "" {
		args = append([]string{entrypoint}, args...)
	}
	if image, _, _ := strings.Cut(k.Operand(0), ":"); len(args) == 0 && k.Verb == "run" &&
		OneOf(image, "alpine busybox debian ubuntu fedora bash python node") { // these start a shell or interpreter
		args = []string{"sh"}
	}
	if !k.Compose && !k.Has("-i --interactive") {
		in.fds[0] = nil
	}
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		in.printDerived(in.fds[0].traced())
		return
	}
	in.elsewhere(func() { in.run(args) })
}
