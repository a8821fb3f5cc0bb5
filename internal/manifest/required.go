package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lena-exec/internal/host"
	"lena-exec/rules"
)

// The machine's required.yaml holds what no manifest, grant or flag can lift. This file
// reads it, required_merge.go lays it over the rest, and required_build.go finishes the policy.
// Nothing that a user controls, a variable included, has a say in where it is or what it means.

func isRequiredName(name string) bool {
	return strings.EqualFold(name, "required.yaml") || strings.EqualFold(name, "required.yml")
}

func (o Origin) isRequired() bool {
	return o.Line > 0 && isRequiredName(filepath.Base(o.Source)) && filepath.Dir(o.Source) == systemConfigDir
}

// readRequired returns no settings only if it is sure that the machine has none.
func (l *loader) readRequired() (settings, error) {
	file, err := findRequired(systemConfigDir)
	if file == "" && err == nil {
		return nil, nil
	}
	var required settings
	if err == nil {
		required, err = l.parseRequired(file)
	}
	if err != nil {
		return nil, fmt.Errorf("%w (nothing runs until the machine's administrator has put that right)", err)
	}
	return required, nil
}

func findRequired(dir string) (string, error) {
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	names, err := namesIn(dir, "required.yaml", "required.yml")
	if err != nil {
		return "", fmt.Errorf("cannot look for %s/required.yaml: %w", dir, errors.Unwrap(err))
	}
	found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isRequiredName(name) })
	switch misnamed := slices.IndexFunc(names, func(name string) bool { return stemOf(name) == "required" }); {
	case len(found) > 1:
		return "", fmt.Errorf("there are both %s/%s and %s; remove one", dir, found[0], found[1])
	case len(found) == 1:
		return dir + "/" + found[0], nil
	case misnamed >= 0:
		return "", fmt.Errorf("%q would be ignored; rename it required.yaml, or move it away", dir+"/"+names[misnamed])
	}
	return "", nil
}

func (l *loader) parseRequired(file string) (settings, error) {
	data, err := readRegularFile(file)
	if err != nil {
		return nil, err
	}
	required, err := parse(file, data)
	if fault, isFault := errors.AsType[*faultAt](err); isFault && fault.message == emptyManifest {
		return nil, fmt.Errorf("%s is empty, as if it had been cut short; require something, or remove it", file)
	} else if err != nil {
		return nil, err
	}
	for i := range required {
		if err := checkRequirement(required[i]); err != nil {
			return nil, err
		}
		if err := l.expandRequirement(&required[i]); err != nil {
			return nil, err
		}
	}
	return required, nil
}

// checkRequirement lists what can be required. A key that allows would be no
// limit on anyone, and its author might well believe that it is.
func checkRequirement(s Setting) error {
	key, value := s.Name(), strings.Join(s.texts(), "")
	if s.Key[0] == "tools" && len(s.Key) > 2 {
		key = "tools.*." + strings.Join(s.Key[2:], ".")
	}
	isFileTool := len(s.Key) > 1 && (s.Key[1] == ReadFile || s.Key[1] == WriteFile)
	can := false
	switch key {
	case "agent", "network.deny", "env.deny", "tools.*.timeout", "tools.*.rate_limit.per_run":
		can = true
	case "network.loopback":
		can = value == "false"
	case "tools.*.allow":
		can = value != "true"
	case "tools.*.args.path", "tools.*.args.path.deny_globs":
		can = isFileTool
	default:
		switch s.Key[0] {
		case "limits", "audit":
			can = true
		case "tools":
			can = len(s.Key) <= 2
		case "rules":
			lifts := s.field() == ruleField.child("outside") || (s.field() == ruleField.child("decision") && value == "off")
			can = !lifts
		}
	}
	if can {
		return nil
	}
	return s.Origin.fault(s.Name(), " cannot be required; this file only restricts, with deny_globs, network.deny, ",
		"env.deny, tools that are false or ask, rules, limits and audit, and the rest belongs in manifest.yaml")
}

// expandRequirement takes ~ and its few variables from the account, never from the environment.
func (l *loader) expandRequirement(s *Setting) error {
	var values []Value
	for _, v := range s.Values {
		if kind := s.field().kind; (kind == glob || kind == path) && strings.HasPrefix(v.Text+"/", "~/") {
			v.Text = "${HOME}" + v.Text[1:]
		}
		if rest, inHome := strings.CutPrefix(v.Text, "${HOME}"); inHome && s.field().kind == glob && l.machine.Home != "" {
			// A denial also covers the directory that this call takes for its home.
			text, err := l.requiredText(*s, rest)
			if err != nil {
				return v.Origin.fault(s.Name(), ": ", err.Error())
			}
			values = append(values, Value{escapeGlob(l.machine.Home) + text, v.Origin})
			if home := l.accountHome(); home == "" || home == l.machine.Home {
				continue
			}
		}
		text, err := l.requiredText(*s, v.Text)
		if err != nil {
			return v.Origin.fault(s.Name(), ": ", err.Error())
		}
		if s.field().kind == path && !filepath.IsAbs(text) && !isDescriptor(text) {
			return v.Origin.fault(s.Name(), ": ", excerpt(text), " would move with the workspace; write an absolute path")
		}
		values = append(values, Value{text, v.Origin})
	}
	s.Values = values
	return nil
}

func (l *loader) accountHome() string {
	if home := host.AccountHome(); filepath.IsAbs(home) && home != "/" {
		return l.machine.Resolve(home).Path
	}
	return ""
}

func (l *loader) requiredText(s Setting, text string) (string, error) {
	return substitute(text, func(name string) (string, error) {
		var value string
		switch {
		case name == "UID":
			value = strconv.Itoa(os.Getuid())
		case name == "HOME":
			value = l.accountHome()
		case name == "REPO_ROOT" && s.field().kind == glob:
			value = l.root()
		default:
			return "", fmt.Errorf("any user could set ${%s}; use ${HOME}, ${UID} or, in a glob, ${REPO_ROOT}", name)
		}
		if value == "" {
			return "", fmt.Errorf("${%s} is not known for this account", name)
		}
		return asText(name, value, s, text)
	})
}

// strictness orders the values of a tool's allow, and of a rule's decision.
func strictness(value string) int {
	switch value {
	case "false", string(rules.Deny):
		return 2
	case string(rules.Ask):
		return 1
	}
	return 0
}
