package rules

import (
	"os"
	"slices"
	"strings"

	"lena-exec/parse"
)

// checkFor returns the built-in rules' question about a program, if they have one.
func checkFor(name string) func(*inspection, *parse.Command) {
	switch name {
	case "sudo", "sudoedit", "su", "doas", "pkexec", "run0", "runuser", "nsenter", "gosu", "su-exec", "sudo-rs":
		return (*inspection).escalation
	case "chmod", "install", "setcap", "chown", "chgrp", "setfacl":
		return (*inspection).permissions
	case "docker", "podman", "nerdctl", "podman-remote", "finch", "buildah", "docker-compose", "podman-compose":
		return (*inspection).container
	case "kubectl", "oc":
		return (*inspection).kubernetes
	case "ctr", "crictl", "buildctl":
		return (*inspection).runtimeClient
	case "curl", "nc", "ncat", "netcat", "socat", "http", "https", "xh", "wget", "websocat",
		"grpcurl", "openssl", "ssh",
		"ln", "link", "mount", "cp", "mv", "bwrap", "skopeo":
		return (*inspection).socketUser
	case "mkfs", "mke2fs", "mkswap", "mkdosfs", "mkntfs", "wipefs", "blkdiscard", "fdisk", "sfdisk", "cfdisk", "gdisk",
		"sgdisk", "parted", "cryptsetup", "badblocks", "pvcreate", "nvme", "hdparm", "ddrescue":
		return (*inspection).diskTool
	case "git":
		return (*inspection).git
	case "gh":
		return (*inspection).github
	case "lena-exec":
		return (*inspection).selfApproval
	}
	switch {
	case strings.HasPrefix(name, "mkfs."):
		return (*inspection).diskTool
	case publishingVerbs(name) != "":
		return (*inspection).publish
	case parse.IsInterpreter(name):
		return (*inspection).interpreter
	}
	return nil
}

func (in *inspection) commands(commands []*parse.Command) {
	for _, c := range commands {
		if c.Elsewhere {
			continue
		}
		if c.ForkBomb {
			in.report(Destructive, c.Span, "the function "+shorten(c.Name)+" is a fork bomb",
				"start a bounded number of processes")
		}
		// A rule that spells out arguments answers the question about them. It lifts
		// no refusal: allowing docker is not meant to allow --privileged.
		rule := firstMatch(in.Config.User, c)
		in.answered = rule.Decision == Allow && len(rule.Args) > 0
		before := len(in.findings)
		if check := checkFor(c.Name); check != nil && !c.Builtin {
			check(in, c)
		}
		if len(in.findings) == before && !c.Builtin && !parse.OneOf(c.Name, "echo grep rg git docker podman lena-exec") {
			in.socketOption(c)
		}
		in.answered = false
		in.applyUserRule(c, rule)
		in.applyRequiredRule(c)
	}
}

// flows asks the questions that are about no single program.
func (in *inspection) flows() {
	for _, e := range in.model.Evaluations {
		if _, err := os.Lstat(e.Member); err == nil {
			continue
		}
		what := shorten(e.Runner.Name) + " would run code that " + shorten(e.Download.Name) + " gets from the network"
		if e.Runner == e.Download || !parse.Known(e.Runner.Name) {
			what = "what " + shorten(e.Download.Name) + " gets from the network would be run as code"
		}
		in.report(DownloadExec, e.Runner.Span.Join(e.Download.Span), what,
			`save it, check it (echo "SHA256  FILE" | sha256sum -c && sh FILE), or use a package manager`)
	}
	for _, export := range in.model.Exports {
		in.engineVariable(export)
	}
	for _, use := range in.model.Files {
		if use.Access != parse.MakeDirectory && IsEngineSocket(use.Path()) && strings.Contains(use.Path(), "/run/") {
			in.engineSocket(use.Span, "the command would use", use.Name)
		}
		in.destruction(use)
	}
}

// selfApproval guards the human gate where a client's shell has only the hook before it.
func (in *inspection) selfApproval(c *parse.Command) {
	a := parse.Grammar{Short: "c", Switches: "entrypoint help version json jsonl", InOrder: true}.Parse(c.Args)
	end := slices.Index(c.Args, "--")
	subcommand := a.Operand(0)
	if end >= 0 && end < slices.Index(c.Args, subcommand) {
		return // it is a command's first word
	}
	const hint = "ask the user to run it in their own terminal"
	switch subcommand {
	case "approve":
		in.report(Protected, c.Span, "only a person can approve a command", hint)
	case "allow", "trust":
		in.report(Protected, c.Span, "only a person can widen the policy", hint)
	}
}
