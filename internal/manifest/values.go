package manifest

import (
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lena-exec/internal/host"
)

// fail keeps the first error, so that the code that reads values need not check each.
func (b *builder) fail(at Origin, message ...string) {
	if b.err == nil {
		b.err = at.fault(message...)
	}
}

func (b *builder) reject(s Setting, v Value, why string) {
	if v.Origin.Line == 0 { // the flag's name says enough
		b.fail(v.Origin, excerpt(v.Text), " ", why)
		return
	}
	b.fail(v.Origin, s.Name(), ": ", excerpt(v.Text), " ", why)
}

func (b *builder) rejectForm(s Setting) {
	b.reject(s, s.Values[0], "is not valid; write "+example(s.field()))
}

// each returns the values of a list, as convert gives them.
func (b *builder) each(s Setting, convert func(Value) (text string, problem string)) []string {
	var texts []string
	for _, v := range s.Values {
		text, problem := convert(v)
		if problem != "" {
			b.reject(s, v, problem)
			break
		}
		texts = append(texts, text)
	}
	return texts
}

func (b *builder) count(s Setting, least int) int {
	n, err := strconv.Atoi(s.text())
	if err != nil || n < least {
		b.reject(s, s.Values[0], "is not valid; write a whole number, "+strconv.Itoa(least)+" or more")
	}
	return n
}

// ParseDuration takes a bare number as seconds.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	return time.ParseDuration(text)
}

func (b *builder) duration(s Setting) time.Duration {
	d, err := ParseDuration(s.text())
	if err != nil || d <= 0 {
		b.rejectForm(s)
	}
	return d
}

// size reads K, M, G and T as powers of 1024 in every spelling, as Docker and ulimit do.
func (b *builder) size(s Setting) int64 {
	text := strings.ToLower(s.text())
	unit := strings.TrimLeft(text, "0123456789.")
	n, err := strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	unit = strings.TrimSuffix(strings.TrimSpace(unit), "b")
	if unit != "" {
		power := slices.Index([]string{"k", "m", "g", "t"}, strings.TrimSuffix(unit, "i")) + 1
		n *= float64(min(power, 1) << (10 * power))
	}
	if err != nil || n < 1 || n >= math.MaxInt64 {
		b.rejectForm(s)
		return 0
	}
	return int64(n)
}

// absolute starts a flag's path at the current directory, and a manifest's at the workspace.
func (b *builder) absolute(v Value) (path, problem string) {
	base := b.machine.Root
	if v.Origin.Line == 0 || base == "" {
		base = b.machine.Cwd
	}
	path, err := host.Absolute(v.Text, base, b.machine.Home)
	if err != nil {
		return "", "is not usable: " + err.Error()
	}
	return path, ""
}

func (b *builder) realPath(v Value) (path, problem string) {
	path, problem = b.absolute(v)
	if problem != "" {
		return "", problem
	}
	path, err := b.machine.Trusted(path, &b.Paths, b.writable)
	if err != nil {
		return "", "is not usable: " + err.Error()
	}
	return path, ""
}

func (b *builder) realPaths(s Setting) []string {
	return b.each(s, func(v Value) (string, string) {
		path, problem := b.realPath(v)
		if strings.HasSuffix(path, "*") && !b.machine.Exists(path) {
			return "", "looks like a glob; name a directory, which covers everything in it"
		}
		return path, problem
	})
}

func (b *builder) pattern(s Setting) string {
	if _, err := regexp.Compile(s.text()); err != nil || s.text() == "" {
		b.reject(s, s.Values[0],
			"is not a valid regular expression; use RE2 syntax (no look-around or back-references) in single quotes")
	}
	return s.text()
}

func (b *builder) checked(s Setting, check func(string) error) []string {
	for _, v := range s.Values {
		if err := check(v.Text); err != nil {
			b.fail(v.Origin, err.Error())
		}
	}
	return s.texts()
}

func (b *builder) variables(s Setting) []string {
	return b.each(s, func(v Value) (string, string) {
		if v.Text == "" || strings.ContainsAny(v.Text, "=$, ") {
			// Not shown: NAME=value may hold a credential.
			b.fail(v.Origin, s.Name(), " takes one variable's name for each item, without $ or a value; values go under env.set")
		}
		return v.Text, ""
	})
}

func (b *builder) deniedVariables(s Setting) []string {
	b.variables(s)
	return b.each(s, func(v Value) (string, string) {
		if isNoWildcardPattern(v.Text) || strings.Contains(v.Text, ".*") || isUnreplacedVariable(v.Text) {
			return "", "would match no variable; give one name for each item, with only * and ? as wildcards"
		}
		return v.Text, ""
	})
}

// isNoWildcardPattern finds lists, braces, negation, regular expressions and
// open brackets in what will be matched as one name with * and ?.
func isNoWildcardPattern(name string) bool {
	_, err := filepath.Match(name, "")
	return err != nil || strings.ContainsFunc(name, isInvisible) ||
		strings.ContainsAny(outsideGroups(name), "|;!^$()'\"") || strings.Contains(name, "{")
}
