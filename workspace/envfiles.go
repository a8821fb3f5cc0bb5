package workspace

import (
	"os"
	"path"
	"strings"

	"lena-exec/workspace/envfile"
)

// isEnvFileRule knows the rows of SecretFiles whose files loaders read as NAME=value.
func isEnvFileRule(rule string) bool {
	switch strings.TrimPrefix(rule, RuleDenyGlobs) {
	case envFileGlob, "**/.env.*", "**/.env-*", "**/.env_*", "**/*.env", "**/*.env.*",
		"**/.flaskenv", "**/.renviron", "**/.dev.vars", "**/.dev.vars.*":
		return true
	}
	return false
}

// HasEnvStandIn reports whether denial hides an environment file, and nothing but
// the built-in table forbids reading it. A policy that allows no work in the
// workspace, such as a reviewer's, has no application to start, and gives none.
func (p *Policy) HasEnvStandIn(e *Entry, denial *Denial) bool {
	isWorkedOn := len(p.spec.Write.Within) > 0
	return isWorkedOn && isEnvFileRule(denial.Rule) && !e.deleted && p.Decide(Process, Read, e.exempted()) == nil
}

// MayLoad reports whether a program that loads the file gets a stand-in, or finds nothing there.
func (p *Policy) MayLoad(untrustedPath string, denial *Denial) bool {
	e, err := locateEvenIfAbsent(untrustedPath, Follow)
	if err != nil {
		return false
	}
	defer e.Close()
	return p.HasEnvStandIn(e, denial)
}

// EnvStandIn masks a file of which HasEnvStandIn is true.
func (p *Policy) EnvStandIn(e *Entry) (envfile.StandIn, error) {
	content, err := e.Content(envfile.MaxSize)
	if err != nil {
		return envfile.StandIn{}, err
	}
	return envfile.Mask(content, p.pinnedTemplate(e, content), p.spec.EnvFiles), nil
}

// pinnedTemplate returns the template that lay beside the file when it was first masked with this
// content. Else a command could commit one guess after another, and see which is kept.
func (p *Policy) pinnedTemplate(e *Entry, content []byte) []byte {
	pin := p.ownRecord("template-" + digestOf(content))
	if template, err := os.ReadFile(pin); err == nil {
		return template
	}
	template := p.committedTemplate(e.Path)
	if os.MkdirAll(path.Dir(pin), 0o700) != nil || os.WriteFile(pin, template, 0o600) != nil {
		return nil
	}
	return template
}

func (p *Policy) committedTemplate(file string) []byte {
	for _, stem := range []string{file, join(path.Dir(file), ".env")} {
		for _, ending := range []string{".example", ".sample", ".template", ".dist"} {
			e, err := LocateOwn(stem+ending, 0)
			if err != nil {
				continue
			}
			template, isCommitted := p.Committed(e)
			isPublic := isCommitted && p.Decide(Process, Read, e) == nil
			if e.Close(); isPublic {
				return template
			}
		}
	}
	return nil
}
