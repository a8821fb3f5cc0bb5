package supervisor

import (
	"slices"
	"strings"

	"lena-exec/audit"
	"lena-exec/internal/gate"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/internal/sandbox/relay"
)

// operator returns what follows grants and answers about hosts, or nil if the policy takes none.
func (s *supervisor) operator() relay.Operator {
	if !s.job.Grants.Apply() {
		return nil
	}
	return s.gate().Hosts(s.job.Network, func() *audit.Record { return s.job.Subject.Record(audit.EventApproval) })
}

// mayOutgrowDomain reports whether a nested call may need more than this process's Landlock domain has.
func (s *supervisor) mayOutgrowDomain(caller int) bool {
	grants := s.job.Grants
	if s.job.Rules.HasOutside() {
		return true // a program outside must inherit no domain
	}
	if !grants.Apply() {
		return false
	}
	held, _ := grants.Store.Read() // the server reads them too, and reports a failure
	isNewPath := func(g gate.Grant) bool { return g.IsPath() && !slices.Contains(grants.Held, g) }
	// An MCP server stays, and so will see grants that are yet to come.
	return slices.ContainsFunc(held, isNewPath) || strings.Contains(proc.Read(caller, "cmdline"), "\x00mcp\x00")
}
