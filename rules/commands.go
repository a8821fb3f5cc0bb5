package rules

import (
	"os"
	"slices"
	"strings"

	"lena-exec/parse"
)

// checkFor returns the built-in rules' question about a program, if they have one.
func checkFor(name string) func(*hearing, *parse.Command) {
	switch name {
	case "sudo", "sudoedit", "su", "doas", "pkexec", "run0", "runuser", "nsenter", "gosu", "su-exec", "sudo-rs":
		return (*hearing).escalation
	case "chmod", "install", "setcap", "chown", "chgrp", "setfacl":
		return (*hearing).permissions
	case "docker", "podman", "nerdctl", "podman-remote", "finch", "buildah", "docker-compose", "podman-compose":
		return (*hearing).container
	case "kubectl", "oc":
		return (*hearing).kubernetes
	case "ctr", "crictl", "buildctl":
		return (*hearing).runtimeClient
	case "curl", "nc", "ncat", "netcat", "socat", "http", "https", "xh", "wget", "websocat",
		"grpcurl", "openssl", "ssh",
		"ln", "link", "mount", "cp", "mv", "bwrap", "skopeo":
		return (*hearing).socketUser
	case "mkfs", "mke2fs", "mkswap", "mkdosfs", "mkntfs", "wipefs", "blkdiscard", "fdisk", "sfdisk", "cfdisk", "gdisk",
		"sgdisk", "parted", "cryptsetup", "badblocks", "pvcreate", "nvme", "hdparm", "ddrescue":
		return (*hearing).diskTool
	case "git":
		return (*hearing).git
	case "gh":
		return (*hearing).github
	case "lena-exec":
		return (*hearing).selfApproval
	}
	switch {
	case strings.HasPrefix(name, "mkfs."):
		return (*hearing).diskTool
	case publishingVerbs(name) != "":
		return (*hearing).publish
	case parse.IsInterpreter(name):
		return (*hearing).interpreter
	}
	return nil
}

func (h *hearing) commands(commands []*parse.Command) {
	for _, c := range commands {
		if c.Elsewhere {
			continue
		}
		if c.ForkBomb {
			h.report(Destructive, c.Span, "the function "+shorten(c.Name)+" is a fork bomb",
				"start a bounded number of processes")
		}
		// A rule that spells out arguments answers the question about them. It lifts
		// no refusal: allowing docker is not meant to allow --privileged.
		rule := h.userRule(c)
		h.answered = rule.Decision == Allow && len(rule.Args) > 0
		before := len(h.findings)
		if check := checkFor(c.Name); check != nil && !c.Builtin {
			check(h, c)
		}
		if len(h.findings) == before && !c.Builtin && !parse.OneOf(c.Name, "echo grep rg git docker podman lena-exec") {
			h.socketOption(c)
		}
		h.answered = false
		h.applyUserRule(c, rule)
	}
}

// flows asks the questions that are about no single program.
func (h *hearing) flows() {
	for _, e := range h.model.Evaluations {
		if _, err := os.Lstat(e.Member); err == nil {
			continue
		}
		what := shorten(e.Runner.Name) + " would run code that " + shorten(e.Download.Name) + " gets from the network"
		if e.Runner == e.Download || !parse.Known(e.Runner.Name) {
			what = "what " + shorten(e.Download.Name) + " gets from the network would be run as code"
		}
		h.report(DownloadExec, e.Runner.Span.Join(e.Download.Span), what,
			`save it, check it (echo "SHA256  FILE" | sha256sum -c && sh FILE), or use a package manager`)
	}
	for _, export := range h.model.Exports {
		h.engineVariable(export)
	}
	for _, use := range h.model.Files {
		if use.Access != parse.MakeDirectory && IsEngineSocket(use.Path()) && strings.Contains(use.Path(), "/run/") {
			h.engineSocket(use.Span, "the command would use", use.Name)
		}
		h.destruction(use)
	}
}

// selfApproval guards the human gate where a client's shell has only the hook before it.
func (h *hearing) selfApproval(c *parse.Command) {
	a := parse.Grammar{Short: "c", Switches: "entrypoint help version json jsonl", InOrder: true}.Parse(c.Args)
	end := slices.Index(c.Args, "--")
	if a.Operand(0) == "approve" && (end < 0 || end > slices.Index(c.Args, "approve")) {
		h.report(Protected, c.Span, "only a person can approve a command",
			"ask the user to run it in their own terminal")
	}
}
