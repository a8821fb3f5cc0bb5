package manifest

import (
	"fmt"
	"slices"

	"lena-exec/internal/host/environ"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// Required is what the machine's required.yaml says, apart from the policy that it is part of.
// It is for the denials and questions that a grant, an exception or an answer would otherwise lift.
type Required struct {
	File                string // empty if the machine has none
	DenyRead, DenyWrite []string
	DenyEnv             []string
	BoundsNetwork       bool
	AskedTools          []string
	Rules               []string // the names of the built-in rules that it sets
	Limits              proc.Limits
}

// buildRequired also checks every value, even one to which a user's stricter value will be preferred.
func (l *loader) buildRequired(required settings) (Required, error) {
	b := builder{machine: l.machine, Policy: &Policy{Tools: map[string]Tool{}}}
	r := Required{File: required[0].Origin.Source}
	for _, s := range required {
		b.apply(s)
		r.BoundsNetwork = r.BoundsNetwork || s.Key[0] == "network"
	}
	b.finishRules(required)
	r.DenyEnv, r.Limits = b.Env.Deny, b.Limits
	for name := range b.Rules.Builtin {
		r.Rules = append(r.Rules, name)
	}
	for name, tool := range b.Tools {
		if tool.Decision == rules.Ask {
			r.AskedTools = append(r.AskedTools, name)
		}
	}
	denied := func(name string) []string {
		if b.Tools[name].Decision == rules.Deny {
			return []string{"**"} // or --allow-write would give back what the tool is denied
		}
		return b.Tools[name].Args["path"].DenyGlobs
	}
	r.DenyRead, r.DenyWrite = denied(ReadFile), denied(WriteFile)
	return r, b.err
}

// needsSandbox reports whether a program that runs outside would be free of something required.
func (r Required) needsSandbox() bool {
	boundsProcesses := r.Limits != proc.Limits{Time: r.Limits.Time}
	return r.BoundsNetwork || boundsProcesses || len(r.DenyRead)+len(r.DenyWrite) > 0
}

// Asks reports whether a person must approve each single call of the tool.
func (r Required) Asks(tool string) bool {
	asksForFiles := slices.Contains(r.AskedTools, ReadFile) || slices.Contains(r.AskedTools, WriteFile)
	return slices.Contains(r.AskedTools, tool) || (tool == RunShell && asksForFiles)
}

func (r Required) withholds(variable string) bool {
	return environ.Spec{Deny: r.DenyEnv}.Denies(variable)
}

// enforce takes away what would lift a required denial in a policy that is otherwise complete.
func (r Required) enforce(p *Policy) error {
	if p.Required = r; r.File == "" {
		return nil
	}
	p.Paths.Read.Required, p.Paths.Write.Required = r.DenyRead, r.DenyWrite
	p.Rules.RequiredBuiltin = r.Rules
	p.Env.Allow = slices.DeleteFunc(slices.Clone(p.Env.Allow), r.withholds)
	p.Entrypoint.Env = slices.DeleteFunc(slices.Clone(p.Entrypoint.Env), r.withholds)
	credentials := slices.Concat(p.Network.Credentials, p.Entrypoint.Credentials)
	for name, tool := range p.Tools {
		tool.Env = slices.DeleteFunc(slices.Clone(tool.Env), r.withholds)
		p.Tools[name], credentials = tool, append(credentials, tool.Credentials...)
	}
	for _, s := range p.Settings {
		if len(s.Key) == 3 && s.Key[0] == "env" && r.withholds(s.Key[2]) {
			return s.Origin.fault(s.Name(), ": ", r.File, " denies that variable; remove this line")
		}
	}
	for _, credential := range credentials {
		hasDeniedFile := credential.File != "" && workspace.New(p.Paths).IsRequiredSecret(credential.File)
		if r.withholds(credential.Name) || hasDeniedFile {
			return fmt.Errorf("%s denies the credential %s or its file; take it out of the manifest, the flags "+
				"or the grants (`lena-exec allow` lists those)", r.File, credential.Name)
		}
	}
	return nil
}

// checkVariables refuses a manifest that would copy a withheld variable to where commands can see it.
func (r Required) checkVariables(used []usedVariable) error {
	for _, variable := range used {
		if r.withholds(variable.name) {
			return variable.at.fault(r.File, " denies the variable ", variable.name, "; do without it here")
		}
	}
	return nil
}

// usedVariable is a ${NAME} in a manifest.
type usedVariable struct {
	name string
	at   Origin
}
