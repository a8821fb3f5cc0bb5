package rules

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"lena-exec/parse"
	"lena-exec/workspace"
)

func (in *inspection) escalation(c *parse.Command) {
	runsNothing := len(c.Args) == 1 && parse.OneOf(c.Args[0], "--version -V --help -k -K -L")
	checksConfig := c.Name == "doas" && len(c.Args) > 1 && c.Args[0] == "-C"
	if runsNothing || checksConfig {
		return
	}
	what := c.Name + " would run a command as another user"
	if c.Name == "nsenter" {
		what = "nsenter would enter another process's namespaces"
	}
	in.report(Privileged, c.Span, what, "run the command without "+c.Name+", or ask the operator to do this step")
}

// permissions judges the programs that change modes and owners.
func (in *inspection) permissions(c *parse.Command) {
	a := parse.Grammar{Long: "reference from"}.Parse(c.Args)
	mode, files := a.Operand(0), a.From(1)
	switch c.Name {
	case "chmod": // a mode such as -x,u+s looks like options
		isModeList := func(word string) bool { return strings.HasPrefix(word, "-") && strings.Contains(word, ",") }
		if at := slices.IndexFunc(c.Args, isModeList); at >= 0 {
			mode, files = c.Args[at], a.Operands
		}
	case "install":
		a = parse.Grammar{Short: "mogtS", Long: "mode owner group"}.Parse(c.Args)
		mode, files = a.Value("-m --mode"), a.Operands
	case "setcap":
		if len(files) > 0 && !a.Has("-r -v") {
			in.report(Privileged, c.Span, "setcap would give a program capabilities",
				"run it without them, or ask the operator")
		}
		return
	}
	recursive := a.Has("-R --recursive")
	if parse.OneOf(c.Name, "chmod install") {
		setuid, setgid := setsID(mode)
		// On a directory, the setgid bit only passes on its group.
		setgidOnFile := setgid && !recursive && !a.Has("-d") && !in.areDirectories(c, mode, files)
		if setuid || setgidOnFile {
			in.report(Privileged, c.Span, c.Name+" "+shorten(mode)+" would set a setuid or setgid bit",
				"use a mode without it, such as 755")
		}
	}
	for _, name := range files {
		file := parse.Resolve(c.Dir, name)
		if IsEngineSocket(file) {
			in.engineSocket(c.Span, c.Name+" would open up", name)
		}
		if dir := strings.TrimSuffix(file, "*"); recursive && parse.Known(file) && !workspace.Within(file, in.root) {
			if what := in.precious(parse.Resolve("/", dir)); what != "" {
				in.report(Destructive, c.Span, c.Name+" would change every file in "+what,
					"name the files that you mean")
			}
		}
	}
}

// setsID reads a mode, octal or symbolic, for the setuid and setgid bits.
func setsID(mode string) (user, group bool) {
	if bits, err := strconv.ParseUint(strings.TrimLeft(mode, "+="), 8, 32); err == nil {
		return bits&0o4000 != 0, bits&0o2000 != 0
	}
	for clause := range strings.SplitSeq(mode, ",") {
		actions := strings.TrimLeft(clause, "ugoa")
		who, adds := clause[:len(clause)-len(actions)], false
		for _, c := range actions {
			switch c {
			case '+', '=', '-':
				adds = c != '-'
			case 's':
				user = user || (adds && (who == "" || strings.ContainsAny(who, "ua")))
				group = group || (adds && strings.Contains(who, "g"))
			}
		}
	}
	return user, group
}

// areDirectories tells the harmless use of setgid, which makes a directory's files share its group.
func (in *inspection) areDirectories(c *parse.Command, mode string, names []string) bool {
	if strings.Contains(mode, "277") || strings.Contains(mode, "w") { // nobody makes a program writable for its group
		return true
	}
	for _, name := range names {
		file := parse.Resolve(c.Dir, name)
		if !strings.HasSuffix(name, "/") && parse.Known(file) && !in.isDirectory(file) {
			return false
		}
	}
	return true
}

// isDirectory reports whether a clean path is a directory, or the script makes it one.
func (in *inspection) isDirectory(file string) bool {
	if in.made == nil {
		in.made = map[string]bool{}
		for _, use := range in.model.Files {
			if use.Access == parse.MakeDirectory {
				in.made[use.Path()] = true
			}
		}
	}
	if in.made[file] {
		return true
	}
	info, err := os.Stat(file)
	return err == nil && info.IsDir()
}
