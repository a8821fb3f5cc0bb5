// Package suggest turns logged denials into the smallest addition to a
// manifest that would allow them.
//
// A fooled agent chooses what gets denied, and so what is asked for here.
// Nothing is proposed wider than it was asked, nothing that is known to hold a
// secret or to act outside the sandbox is proposed at all, and a person reviews the rest.
package suggest

import (
	"cmp"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"lena-exec/audit"
	"lena-exec/audit/redact"
	"lena-exec/internal/manifest"
	"lena-exec/internal/sandbox/relay/terminate"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// maxNeeds is far more than anybody will review.
const maxNeeds = 5000

// need is one thing that was denied.
type need struct {
	op, target, rule string
	// scope is the manifest section of whoever asked; empty for commands.
	scope string
}

// needs gathers the denials of some invocations under one policy.
type needs struct {
	policy  *manifest.Policy
	counts  map[need]int
	dropped int
}

// newNeeds starts from the policy that the addition will extend.
func newNeeds(policy *manifest.Policy) *needs { return &needs{policy: policy, counts: map[need]int{}} }

// add takes an invocation's refusal or its denials, but for harmless probes.
func (n *needs) add(v *audit.Invocation) {
	scope := ""
	if start := v.Start; start.Entry == audit.EntryEntrypoint {
		scope = "entrypoint"
	} else if len(n.policy.Tools[start.Tool].Run) > 0 {
		scope = "tools." + start.Tool
	}
	if v.Refused() {
		op, target := refusedAccess(&v.Start.Record)
		n.count(need{op, audit.Original(target), v.Start.Rule, scope}, 1)
	}
	for _, d := range v.Denials() {
		if !d.Quiet {
			n.count(need{d.Op, audit.Original(d.Target), d.Rule, scope}, d.Count)
		}
	}
}

func (n *needs) count(what need, times int) {
	if n.counts[what] == 0 && len(n.counts) == maxNeeds {
		n.dropped += times
		return
	}
	n.counts[what] += times
}

// refusedAccess says what a refused start wanted.
func refusedAccess(start *audit.Record) (op, target string) {
	file := start.Args["path"]
	if file != "" && !filepath.IsAbs(file) {
		file = filepath.Join(cmp.Or(start.Cwd, start.Workspace), file)
	}
	switch {
	case start.Target != "":
		return start.Op, start.Target
	case start.Rule == rules.Tool:
		return "call", start.Tool
	case start.Tool == manifest.ReadFile && file != "":
		return "read", file
	case start.Tool == manifest.WriteFile && file != "":
		return "write", file
	case start.Tool == manifest.HTTPGet:
		if u, err := url.Parse(start.Args["url"]); err == nil && (u.Scheme == "http" || u.Scheme == "https") {
			port := "443"
			if u.Scheme == "http" {
				port = "80"
			}
			return "connect", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
		}
	case start.Tool == audit.ShellTool:
		return "run", start.Args[audit.CommandArg]
	}
	return "call", start.Tool
}

// Proposal is one value to add under one key.
type Proposal struct {
	Key     string // with dots, as in network.allow
	Value   string
	Denials int
}

// Declined is a denial for which nothing is proposed.
type Declined struct {
	Op, Target, Rule string
	Why              string
}

// Suggestion is an addition to a manifest, and what it leaves out.
type Suggestion struct {
	// Extends is the manifest or profile to which it adds.
	Extends   string
	Proposals []Proposal
	Declined  []Declined
	// Unconsidered counts the denials past the limit of maxNeeds different ones.
	Unconsidered int
	// Foreign counts the denied invocations of other workspaces or policies.
	Foreign int
}

// verdict is what becomes of a need. The zero value means that the policy allows it by now.
type verdict struct {
	key, value string
	whyNot     string
}

const (
	whySecret  = "a secret or excluded file"
	whyEngine  = "a container engine's socket gives root on the host"
	whyNoGrant = "no path or host would allow it"
)

func decline(why string) verdict { return verdict{whyNot: why} }

// suggest judges every need.
func (n *needs) suggest() *Suggestion {
	s := &Suggestion{Extends: cmp.Or(n.policy.File, n.policy.Name), Unconsidered: n.dropped}
	proposed := map[Proposal]int{}
	for _, what := range slices.SortedFunc(maps.Keys(n.counts), func(a, b need) int {
		return cmp.Or(cmp.Compare(a.target, b.target), cmp.Compare(a.op, b.op), cmp.Compare(a.rule, b.rule))
	}) {
		if v := n.judge(what); v.whyNot != "" {
			s.Declined = append(s.Declined, Declined{what.op, what.target, what.rule, v.whyNot})
		} else if v.key != "" {
			proposed[Proposal{Key: v.key, Value: v.value}] += n.counts[what]
		}
	}
	s.Declined, s.Proposals = slices.Compact(s.Declined), smallest(proposed)
	return s
}

func (n *needs) judge(what need) verdict {
	grant := n.policy.Entrypoint
	if what.scope != "entrypoint" {
		grant = n.policy.Tools[strings.TrimPrefix(what.scope, "tools.")].Grant
	}
	policy, err := n.policy.With(grant)
	var v verdict
	switch rule := what.rule; {
	case err != nil:
		return decline(err.Error())
	case strings.HasPrefix(rule, workspace.RuleDenyGlobs):
		return decline(whySecret)
	case rule == workspace.RuleProtected:
		return decline("protected")
	case rule == rules.DockerSocket:
		return decline(whyEngine)
	case what.op == "env":
		return decline("a withheld variable may hold a secret; if it holds none, add it to env.allow")
	case rule == rules.Tool:
		return n.judgeTool(what.target)
	case rule != workspace.RuleWithin && rule != workspace.RuleReadOnly && rule != rules.Network:
		return decline(whyNoGrant)
	case isGarbled(what.target):
		return decline("its name was not logged whole, or cannot be shown")
	case what.op == terminate.OpHTTP:
		return decline("no rule would allow it")
	case what.op == terminate.OpRequest || what.op == terminate.OpPush:
		v = judgeRequest(policy.Network, what.op, what.target)
	case what.op == "connect" || what.op == "resolve" || what.op == "listen":
		v = judgeNetwork(policy.Network, what.op, what.target)
	default:
		v = judgePath(policy, what.op, what.target)
	}
	// A named tool or the entrypoint can have paths and hosts of its own.
	if what.scope != "" && (v.key == keyRead || v.key == keyWrite || v.key == keyHosts) {
		v.key = what.scope + "." + v.key
	}
	return v
}

func (n *needs) judgeTool(name string) verdict {
	switch _, listed := n.policy.Tools[name]; {
	case n.policy.ToolDecision(name) == rules.Allow:
		return verdict{}
	case slices.Contains([]string{manifest.ReadFile, manifest.WriteFile, manifest.RunShell, manifest.HTTPGet}, name):
		return decline("a built-in tool opens far more than this one call")
	case listed:
		return decline("the manifest names this tool and does not allow it")
	case name == "" || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_-") != "":
		return decline("no tool can have this name")
	}
	return verdict{key: "tools." + name + ".allow", value: "true"}
}

// smallest drops each proposal that another one covers.
func smallest(proposed map[Proposal]int) (kept []Proposal) {
	order := func(a, b Proposal) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value)) }
	for _, p := range slices.SortedFunc(maps.Keys(proposed), order) {
		for _, wider := range coverings(p) {
			if proposed[wider] > 0 {
				proposed[wider] += proposed[p]
				delete(proposed, p)
				break
			}
		}
	}
	for _, p := range slices.SortedFunc(maps.Keys(proposed), order) {
		kept = append(kept, Proposal{p.Key, p.Value, proposed[p]})
	}
	return kept
}

// coverings lists the proposals that would make p needless.
func coverings(p Proposal) (wider []Proposal) {
	if strings.HasSuffix(p.Key, keyHosts) {
		if host, port, err := net.SplitHostPort(p.Value); err == nil && (port == "80" || port == "443") {
			wider = append(wider, Proposal{Key: p.Key, Value: host})
		}
		return wider
	}
	scope, reads := strings.CutSuffix(p.Key, keyRead)
	if reads {
		wider = append(wider, Proposal{Key: scope + keyWrite, Value: p.Value})
	} else if !strings.HasSuffix(p.Key, keyWrite) {
		return nil
	}
	for dir := filepath.Dir(p.Value); dir != "/"; dir = filepath.Dir(dir) {
		wider = append(wider, Proposal{Key: p.Key, Value: dir})
		if reads {
			wider = append(wider, Proposal{Key: scope + keyWrite, Value: dir})
		}
	}
	return wider
}

// isGarbled is true of a target that was not logged as it was.
func isGarbled(target string) bool {
	shortened := strings.Contains(target, redact.Mark) || strings.Contains(target, "[CUT ")
	return shortened || target == "" || audit.Printable(target) != target
}
