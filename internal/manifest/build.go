package manifest

import (
	"path/filepath"
	"strconv"
	"strings"

	"lena-exec/internal/egress"
	"lena-exec/internal/host"
	"lena-exec/internal/undo"
)

// builder turns settings into a Policy, checking what each value means.
type builder struct {
	*Policy
	machine     *host.Machine
	err         error
	writable    []string // where a symlink may be a command's or a pull request's
	read, write []string
	uncallable  []string // tools whose constraints no call can meet
}

func build(machine *host.Machine, all settings) (*Policy, error) {
	b := builder{machine: machine, Policy: &Policy{Tools: map[string]Tool{}, Digest: all.digest()}}
	b.Paths = machine.BasePaths()
	b.Settings = all
	b.Undo = undo.Limits{MaxSize: undo.DefaultMaxSize, Keep: undo.DefaultKeep}
	b.findWritable(all)
	for _, setting := range all {
		b.apply(setting)
	}
	b.finishTools(all)
	b.finishRules(all)
	b.finishAudit()
	if b.err != nil {
		return nil, b.err
	}
	if err := machine.GrantPaths(&b.Paths, b.read, b.write); err != nil {
		return nil, err
	}
	return b.Policy, nil
}

func (b *builder) findWritable(all settings) {
	b.writable = []string{b.machine.Root}
	for _, s := range all {
		last := s.Key[len(s.Key)-1]
		if s.field().kind == path && (last == "write" || (last == "must_be_within" && s.Key[1] == WriteFile)) {
			for _, v := range s.Values {
				if dir, problem := b.absolute(v); problem == "" {
					b.writable = append(b.writable, b.machine.Resolve(dir).Path)
				}
			}
		}
	}
}

func (b *builder) apply(s Setting) {
	switch s.Key[0] {
	case "agent":
		b.Name = s.text()
	case "default":
		b.DefaultAllow = s.text() == "allow"
	case "tools":
		b.applyTool(s)
	case "read":
		b.read = b.realPaths(s)
	case "write":
		b.write = b.realPaths(s)
	case "network":
		b.applyNetwork(s)
	case "credentials":
		b.applyCredential(&b.Network.Credentials, s.Key[1:], s)
	case "env":
		b.applyEnv(s)
	case "limits":
		b.applyLimit(s)
	case "undo":
		b.applyUndo(s)
	case "audit":
		b.applyAudit(s)
	case "entrypoint":
		b.applyGrant(&b.Entrypoint, s.Key[1:], s)
	}
}

func (b *builder) applyGrant(g *Grant, key []string, s Setting) {
	switch key[0] {
	case "credentials":
		b.applyCredential(&g.Credentials, key[1:], s)
	case "network":
		g.Hosts = b.checked(s, egress.ValidateEntry)
	case "env":
		g.Env = b.variables(s)
		b.Env.Reserved = append(b.Env.Reserved, g.Env...)
	case "read":
		g.Read = b.realPaths(s)
	case "write":
		g.Write = b.realPaths(s)
	}
}

func (b *builder) applyNetwork(s Setting) {
	switch s.Key[1] {
	case "allow":
		b.Network.Allow = b.checked(s, egress.ValidateEntry)
	case "deny":
		b.Network.Deny = b.checked(s, egress.ValidateDeny)
	case "listen":
		b.Network.Listen = b.checked(s, egress.ValidateListen)
	case "loopback":
		b.Network.Loopback = s.text() == "true"
	case "unix_sockets":
		b.Network.UnixSockets = b.each(s, func(v Value) (string, string) {
			if strings.HasPrefix(v.Text, "@") {
				return v.Text, ""
			}
			return b.realPath(v)
		})
	}
}

func (b *builder) applyEnv(s Setting) {
	env := &b.Env
	switch s.Key[1] {
	case "default":
		env.Inherit = s.text() == "allow"
	case "allow":
		env.Allow = b.variables(s)
	case "deny":
		env.Deny = b.deniedVariables(s)
	case "set":
		if !isVariableName(s.Key[2]) {
			b.fail(s.Origin, "env.set: ", excerpt(s.Key[2]), " cannot be a variable's name; use letters, digits and _")
		}
		env.Set = append(env.Set, s.Key[2]+"="+s.text())
	}
}

func (b *builder) applyLimit(s Setting) {
	switch s.Key[1] {
	case "time":
		b.Limits.Time = b.duration(s)
	case "cpu":
		b.Limits.CPU = b.duration(s)
	case "memory":
		b.Limits.Memory = b.size(s)
		if b.Limits.Memory < 1<<20 {
			b.reject(s, s.Values[0], "is too little for any program; add a unit, as in 512MiB")
		}
	case "file_size":
		b.Limits.FileSize = b.size(s)
	case "processes":
		b.Limits.Processes = b.count(s, 1)
	}
}

func isDescriptor(log string) bool { return strings.HasPrefix(log, "fd:") }

// asDescriptor knows the paths that stand for a descriptor. As files, they
// would lead to a pipe that has no name, or seal the caller's terminal.
func asDescriptor(log string) string {
	switch dir, name := filepath.Split(log); {
	case log == "/dev/stdout":
		return "fd:1"
	case log == "/dev/stderr":
		return "fd:2"
	case dir == "/dev/fd/" || dir == "/proc/self/fd/":
		return "fd:" + name
	}
	return log
}

func (b *builder) applyAudit(s Setting) {
	switch s.Key[1] {
	case "path":
		b.AuditNamed = true
		if log := asDescriptor(s.text()); !isDescriptor(log) {
			b.Audit.Path = strings.Join(b.realPaths(s), "")
		} else if _, err := strconv.ParseUint(log[len("fd:"):], 10, 31); err == nil {
			b.Audit.Path = log
		} else {
			b.reject(s, s.Values[0], "names no descriptor; write it like fd:3")
		}
	case "rotate_size":
		b.Audit.RotateBytes = b.size(s)
	case "keep":
		b.Audit.Keep = b.count(s, 1)
	}
}

func (b *builder) finishAudit() {
	if !b.AuditNamed {
		b.Audit.Path = b.machine.StateDir() + "/audit.jsonl"
	}
}
