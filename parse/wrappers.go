package parse

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// wrapper describes a program that starts the command in its operands.
type wrapper struct {
	Grammar
	verbs    string // the subcommands that do so, if it has any
	skip     int    // operands that come before the command
	inert    string // options with which it starts nothing
	chdir    string // options that name the command's directory
	script   string // options whose value is shell code
	assigns  bool   // NAME=value may come before the command
	joins    bool   // the operands are joined and given to a shell
	orAShell bool   // without a command it starts a shell
}

func wrapperFor(name string) (l wrapper, ok bool) {
	values := func(short, long string) Grammar { return Grammar{Short: short, Long: long} }
	switch name {
	case "nohup", "setsid", "busybox", "toybox", "unbuffer", "caffeinate", "eatmydata", "torsocks", "chronic",
		"catchsegv", "valgrind", "tini", "dumb-init", "cross-env", "ld.so",
		"ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1",
		"firejail", "linux32", "linux64", "nocache", "prlimit", "ccache", "rlwrap", "dbus-run-session", "corepack",
		"lima", "k3s", "k0s", "microk8s", "minikube":
		l.assigns = name == "cross-env"
	case "env":
		l = wrapper{Grammar: values("uCSa", "unset chdir split-string argv0"), chdir: "-C --chdir", assigns: true}
	case "sudo":
		l = wrapper{
			Grammar: values("ugCDpRrtTUh",
				"user group close-from chdir prompt chroot role type command-timeout other-user host"),
			inert:    "-l --list -v --validate -e --edit",
			chdir:    "-D --chdir",
			assigns:  true,
			orAShell: true,
		}
	case "doas", "pkexec", "run0":
		l = wrapper{Grammar: values("uCa", "user"), orAShell: true}
	case "gosu", "su-exec", "setarch", "faketime":
		l.skip = 1
	case "chroot":
		l = wrapper{Grammar: values("", "userspec groups"), skip: 1, orAShell: true}
	case "nsenter", "unshare":
		l = wrapper{Grammar: values("tSG", "target setuid setgid map-user map-group propagation"), orAShell: true}
	case "timeout", "gtimeout":
		l = wrapper{Grammar: values("ks", "kill-after signal"), skip: 1}
	case "nice":
		l.Grammar = values("n", "adjustment")
	case "ionice":
		l = wrapper{Grammar: values("cn", "class classdata"), inert: "-p -P -u"}
	case "chrt", "taskset":
		l = wrapper{skip: 1, inert: "-p --pid"}
	case "stdbuf":
		l.Grammar = values("ioe", "input output error")
	case "time":
		l.Grammar = values("fo", "format output")
	case "strace", "ltrace":
		l.Grammar = values("abeEIoOpPsSuUX", "output trace")
	case "fakeroot", "proxychains", "proxychains4", "sshpass", "setpriv":
		l = wrapper{
			Grammar: values("fpdisl", "reuid regid groups inh-caps bounding-set"), orAShell: name == "fakeroot",
		}
	case "xvfb-run":
		l.Grammar = values("efnpsw", "error-file auth-file server-num server-args wait")
	case "systemd-run":
		l.Grammar = values("upEMH", "unit property setenv description slice uid gid on-active on-calendar")
	case "flock":
		l = wrapper{Grammar: values("wEc", "timeout conflict-exit-code command"), skip: 1}
	case "watch":
		l = wrapper{Grammar: values("nq", "interval equexit"), joins: true}
	case "entr":
		l.script = "-s"
		l.Short = "s"
	case "npx", "bunx", "pnpx":
		l = wrapper{Grammar: values("pc", "package call"), script: "-c --call"}
	case "npm", "pnpm", "yarn":
		l = wrapper{Grammar: values("pc", "package call"), verbs: "exec dlx", script: "-c --call"}
	case "uvx":
		l.Grammar = values("pw", "from with python index")
	case "uv", "poetry", "pipenv", "pdm", "hatch", "rye", "pixi", "pipx", "conda", "mamba", "micromamba":
		l = wrapper{
			Grammar: values("npwe",
				"name prefix cwd with python project directory package extra group env-file spec index"),
			verbs: "run", chdir: "--cwd --directory",
		}
	case "bundle", "rbenv", "pyenv", "asdf", "opam", "stack":
		l.verbs = "exec"
	case "direnv":
		l = wrapper{verbs: "exec", skip: 1}
	default:
		return l, false
	}
	l.InOrder = true
	return l, true
}

// wrapper follows a program that starts another.
func (in *interpreter) wrapper(c *Command) (result outcome, ok bool) {
	switch c.Name {
	case "xargs":
		in.xargs(c)
	case "parallel":
		in.parallel(c)
	case "find":
		in.find(c)
	case "su", "runuser", "script", "sg", "nix-shell":
		in.withCommandOption(c)
	case "ssh":
		in.ssh(c)
	case "tmux", "screen":
		in.multiplexer(c)
	case "at", "batch":
		in.shellOnInput(c, nil)
	case "git":
		in.git(c)
	case "lena-exec", "mise", "dotenv", "op", "doppler", "aws-vault", "kubectl", "oc":
		return result, in.afterDashes(c)
	default:
		if container, ok := ContainerOf(c); ok {
			in.container(c, container)
			return result, true
		}
		if l, ok := wrapperFor(c.Name); ok {
			return in.launch(c, l)
		}
		return result, false
	}
	return result, true
}

func (in *interpreter) launch(c *Command, l wrapper) (result outcome, ok bool) {
	a := l.Parse(c.Args)
	if l.verbs != "" {
		if !OneOf(a.Operand(0), l.verbs) {
			return result, false
		}
		a = l.Parse(a.From(1))
	}
	if a.Has(l.inert) || a.Has("--help --version") {
		return result, true
	}
	if dir := a.Value(l.chdir); dir != "" {
		in.changeDir(dir)
	}
	args := withoutDashes(a.From(l.skip))
	if c.Name == "env" && a.Has("-S --split-string") {
		return in.code(c, "env "+a.Value("-S --split-string")+" "+quoteAll(args)), true
	}
	for ; l.assigns && len(args) > 0 && (args[0] == "-" || strings.Contains(args[0], "=")); args = args[1:] {
		if name, value, _ := strings.Cut(args[0], "="); syntax.ValidName(name) {
			in.export(name, value)
		}
	}
	if c.Name == "minikube" {
		args = slices.DeleteFunc(slices.Clone(args), func(word string) bool { return word == "--" })
	}
	switch {
	case a.Has(l.script):
		in.childShell(c, a.Value(l.script), nil)
	case c.Name == "flock" && len(args) > 1 && OneOf(args[0], "-c --command"):
		in.childShell(c, args[1], nil)
	case l.joins && !a.Has("-x --exec"):
		in.childShell(c, strings.Join(args, " "), nil)
	case len(args) == 0 && l.orAShell:
		in.shellOnInput(c, nil)
	case len(args) == 0:
		in.printDerived("")
	case OneOf(c.Name, "uv pipx") && (args[0] == "-" || strings.HasSuffix(args[0], ".py") || isURL(args[0])):
		if isURL(args[0]) {
			in.evaluate(c, in.download(c))
		}
		return in.run(slices.Concat([]string{"python"}, args)), true
	case OneOf(c.Name, "npx bunx pnpx npm pnpm yarn uvx"):
		name, _, _ := strings.Cut(strings.TrimPrefix(args[0], "@"), "@") // drop the version
		return in.run(slices.Concat([]string{name}, args[1:])), true
	default:
		return in.run(args), true
	}
	return result, true
}

// afterDashes follows programs whose command comes after "--".
func (in *interpreter) afterDashes(c *Command) bool {
	at := slices.Index(c.Args, "--")
	if c.Name == "lena-exec" && at < 0 {
		at = slices.Index(c.Args, "-c")
	}
	if at < 0 || (c.Name == "lena-exec" && slices.Contains(c.Args[:at], "check")) {
		return false
	}
	switch args := c.Args[at+1:]; {
	case c.Name == "kubectl" || c.Name == "oc":
		in.elsewhere(func() { in.run(args) })
	case c.Name == "lena-exec" && len(args) == 1:
		in.childShell(c, args[0], nil)
	default:
		in.run(args)
	}
	return true
}

// withCommandOption follows programs that run a shell, with -c or on their input.
func (in *interpreter) withCommandOption(c *Command) {
	a := Grammar{Short: "cgGsuwIOBTEm", Long: "command run session-command shell user group"}.Parse(c.Args)
	const script = "-c --command --run --session-command"
	switch {
	case a.Has(script):
		in.childShell(c, a.Value(script), nil)
	case c.Name == "runuser" && a.Has("-u --user"):
		in.run(a.Operands)
	case c.Name == "sg" && len(a.Operands) > 1:
		in.childShell(c, a.Operand(1), nil)
	default:
		in.shellOnInput(c, nil)
	}
}

func (in *interpreter) ssh(c *Command) {
	grammar := Grammar{Short: "BbcDEeFIiJLlmOopQRSWw", InOrder: true}
	a := grammar.Parse(c.Args)
	after := grammar.Parse(a.From(1)) // options may follow the host
	in.uses(c, Read, a.Values("-i")...)
	output := in.fds[1]
	in.elsewhere(func() {
		in.fds[1] = nil
		if len(after.Operands) > 0 {
			in.childShell(c, strings.Join(after.Operands, " "), nil)
		} else {
			in.shellOnInput(c, nil)
		}
	})
	in.write(output, in.download(c))
}

func (in *interpreter) multiplexer(c *Command) {
	a := Grammar{Short: "LSfcT", InOrder: true}.Parse(c.Args)
	if c.Name == "screen" {
		if !a.Has("-X -r -x") {
			in.run(a.Operands)
		}
		return
	}
	verb := a.Operand(0)
	a = Grammar{Short: "cefFnstxylp", InOrder: true}.Parse(a.From(1))
	switch {
	case OneOf(verb, "send-keys send") && OneOf(a.Operand(len(a.Operands)-1), "Enter C-m"):
		in.set(dirKey, in.fresh())
		in.childShell(c, strings.Join(a.Operands[:len(a.Operands)-1], ""), nil)
	case !OneOf(verb, "new-session new new-window neww split-window splitw run-shell run"):
	case len(a.Operands) == 1:
		in.childShell(c, a.Operands[0], nil)
	default:
		in.run(a.Operands)
	}
}
