package tools

import (
	"cmp"
	"maps"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lena-exec/internal/egress"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// checkPlaces judges the arguments that name a file or a host.
func checkPlaces(s *pipeline.Session, name string, args map[string]string) *rules.Finding {
	tool := s.Policy.Tools[name]
	for _, arg := range slices.Sorted(maps.Keys(args)) {
		var finding *rules.Finding
		switch c, value := tool.Args[arg], args[arg]; {
		case name == manifest.ReadFile && arg == argPath:
			finding = checkPath(s.Paths, workspace.Read, directory(s, name), value)
		case name == manifest.WriteFile && arg == argPath:
			finding = checkPath(s.Paths, workspace.Write, directory(s, name), value)
		case name == manifest.HTTPGet && arg == argURL:
			finding = checkURL(s.Policy, value)
		case c.Within != nil || c.DenyGlobs != nil || (name == manifest.RunShell && arg == argCwd):
			finding = checkPath(pathsOf(s.Policy.Paths, c), workspace.Read, directory(s, name), value)
		}
		if finding != nil {
			return finding
		}
	}
	return nil
}

// directory is where a tool starts. A manifest's own tool starts at the top of
// the workspace: elsewhere, a value such as ".lint.toml" would be another file.
func directory(s *pipeline.Session, name string) string {
	root := s.Paths.Root()
	if IsBuiltin(name) && strings.HasPrefix(workspace.RealPath(s.Cwd), root+"/") {
		return s.Cwd
	}
	return root
}

// absolute does not clean the path: ".." after a symlink is not what it seems.
func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// pathsOf is the path policy that one argument's constraint describes.
func pathsOf(spec workspace.Spec, c manifest.Constraint) *workspace.Policy {
	spec.Read, spec.Write = workspace.Scope{Within: c.Within, Deny: c.DenyGlobs, Except: c.ExceptGlobs}, workspace.Scope{}
	if c.Within == nil {
		spec.Read.Within = []string{spec.Root}
	}
	return workspace.New(spec)
}

func checkPath(paths *workspace.Policy, access workspace.Access, dir, untrustedPath string) *rules.Finding {
	const maxPath = 4095
	if untrustedPath == "" || len(untrustedPath) > maxPath || strings.ContainsRune(untrustedPath, 0) {
		return deny(rules.Tool, excerpt(untrustedPath)+" is not a path", "name a file in the workspace")
	}
	// lena-exec expands nothing, but a client's tool might.
	if untrustedPath == "~" || strings.HasPrefix(untrustedPath, "~/") {
		dir, untrustedPath = paths.Home(), "."+untrustedPath[1:]
	}
	if denial := paths.Check(workspace.Tool, access, absolute(dir, untrustedPath)); denial != nil {
		hint := denial.Hint
		if denial.Rule == workspace.RuleWithin {
			hint = "this tool reaches only what the manifest's must_be_within names"
		}
		return deny(denial.Rule, denial.Path+" "+denial.Why, hint)
	}
	return nil
}

func checkURL(policy *manifest.Policy, text string) *rules.Finding {
	u, err := url.Parse(text)
	// Parsers disagree on where the host is if there is a user or a backslash.
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.User != nil || strings.Contains(text, `\`) {
		return deny(
			rules.Network,
			excerpt(text)+" is not a plain http or https address",
			"write it like https://example.com/page",
		)
	}
	schemePort := "443"
	if u.Scheme == "http" {
		schemePort = "80"
	}
	port, portErr := strconv.ParseUint(cmp.Or(u.Port(), schemePort), 10, 16)
	host, isName := egress.CanonicalName(u.Hostname())
	addr, addrErr := netip.ParseAddr(u.Hostname())
	if portErr != nil || (!isName && addrErr != nil) {
		return deny(rules.Network, excerpt(u.Host)+" is not a host", "write it like https://example.com/page")
	}
	spec := policy.Network
	spec.Allow = slices.Concat(spec.Allow, policy.Tools[manifest.HTTPGet].Hosts)
	hosts, err := egress.Compile(spec)
	if err == nil {
		err = hosts.Connect(host, addr, uint16(port))
	}
	if err != nil {
		return deny(rules.Network, u.Host+" "+err.Error(), "work without it, or ask the operator for --allow-host")
	}
	return nil
}
