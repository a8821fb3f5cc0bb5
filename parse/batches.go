package parse

import (
	"slices"
	"strings"
)

// This file follows the programs that run a command on many items.

func (in *interpreter) xargs(c *Command) {
	a := Grammar{
		Short: "adEILnPs", Attached: "eil", InOrder: true,
		Long: "arg-file delimiter max-args max-procs max-chars process-slot-var",
	}.Parse(c.Args)
	input := in.fds[0]
	if file := a.Value("-a --arg-file"); file != "" {
		in.uses(c, Read, file)
		input = in.input(file)
	} else {
		in.fds[0] = nil
	}
	args := a.Operands
	if len(args) == 0 {
		args = []string{"echo"}
	}
	text := in.contents(input)
	in.spendBytes(len(text) * 8)
	if a.Has("-I -i --replace") {
		mark := a.Value("-I -i --replace")
		if mark == "" {
			mark = "{}"
		}
		in.eachItem(lines(text), func(item string) { in.run(in.replaced(args, mark, item)) })
		return
	}
	var items []string
	switch {
	case a.Has("-0 --null"):
		items = strings.Split(strings.TrimRight(text, "\x00\n"), "\x00")
	case a.Has("-d --delimiter"):
		items = lines(text)
	default:
		items = splitQuoted(text)
	}
	in.spendWords(len(items))
	in.run(slices.Concat(args, items))
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == 0 })
}

// splitQuoted splits at blanks outside quotes, as xargs does.
func splitQuoted(text string) []string {
	var open rune
	words := strings.FieldsFunc(text, func(r rune) bool {
		if r == open {
			open = 0
		} else if open == 0 && (r == '"' || r == '\'') {
			open = r
		}
		return open == 0 && strings.ContainsRune(defaultIFS, r)
	})
	for i, word := range words {
		if len(word) > 1 && word[0] == word[len(word)-1] && (word[0] == '"' || word[0] == '\'') {
			words[i] = word[1 : len(word)-1]
		}
	}
	return words
}

func (in *interpreter) replaced(args []string, mark, item string) []string {
	in.spendCommand()
	in.spendWords(len(args))
	words := make([]string, len(args))
	for i, arg := range args {
		in.spendBytes(len(arg) + strings.Count(arg, mark)*len(item))
		words[i] = strings.ReplaceAll(arg, mark, item)
	}
	return words
}

func (in *interpreter) parallel(c *Command) {
	a := Grammar{
		Short:   "jnNLPSaIdC",
		Long:    "jobs max-args sshlogin colsep joblog results delay timeout halt",
		InOrder: true,
	}.Parse(c.Args)
	template, items := a.Operands, lines(in.contents(in.fds[0]))
	if at := slices.Index(template, ":::"); at >= 0 {
		template, items = template[:at], template[at+1:]
	}
	code := strings.Join(template, " ")
	if a.Has("--pipe") {
		in.childShell(c, code, nil)
		return
	}
	in.fds[0] = nil
	in.spendWords(len(items))
	in.eachItem(items, func(item string) {
		switch {
		case code == "":
			in.childShell(c, item, nil)
		case strings.Contains(code, "{"):
			in.childShell(c, in.replaced([]string{code}, "{}", quote(item))[0], nil)
		default:
			in.childShell(c, code+" "+quote(item), nil)
		}
	})
}

// EveryFile is the glob that stands for the files at any depth, as find lists them.
const EveryFile = "***"

// search is what a find command does.
type search struct {
	roots    []string
	name     string // the one name that it looks for, if any
	filtered bool   // some test narrows it to part of the tree
	dirsOnly bool
	shallow  bool
	moves    bool // it runs its commands in other directories
	deletes  bool
	prints   bool
	commands [][]string
}

func parseFind(args []string) (s search) {
	for len(args) > 0 && (OneOf(args[0], "-H -L -P") || strings.HasPrefix(args[0], "-O")) {
		args = args[1:]
	}
	for len(args) > 0 && !strings.HasPrefix(args[0], "-") && !OneOf(args[0], "( !") {
		s.roots, args = append(s.roots, args[0]), args[1:]
	}
	if len(s.roots) == 0 {
		s.roots = []string{"."}
	}
	s.prints = true
	tests, filesOnly := 0, slices.Contains(args, "f")
	for i := 0; i < len(args); i++ {
		var value string
		if i+1 < len(args) {
			value = args[i+1]
		}
		switch word := args[i]; word {
		case "-exec", "-execdir", "-ok", "-okdir":
			end := i + 1
			for end < len(args) && args[end] != ";" && (args[end] != "+" || args[end-1] != "{}") {
				end++
			}
			s.commands, s.prints, i = append(s.commands, args[i+1:end]), false, end
			s.moves = s.moves || strings.HasSuffix(word, "dir")
			if end+1 < len(args) || strings.HasPrefix(word, "-ok") {
				tests++ // what follows depends on its status, or on an answer
			}
		case "-delete":
			s.deletes = true
		case "-print", "-print0", "-depth", "-xdev", "-mount", "-prune", "-follow":
		case "-mindepth":
			i++
		case "-maxdepth":
			s.shallow = true
			if i++; filesOnly {
				tests++
			}
		case "-type":
			s.dirsOnly = s.dirsOnly || value == "d"
			if i++; value != "f" && value != "d" {
				tests++
			}
		case "-name", "-iname":
			if i++; value != "*" {
				s.name = value
				tests++
			}
		default:
			tests += 2
		}
	}
	if s.filtered = tests > 0; tests != 1 || strings.ContainsAny(s.name, "*?[") {
		s.name = ""
	}
	return s
}

func (in *interpreter) find(c *Command) {
	s := parseFind(c.Args)
	in.eachItem(s.roots, func(root string) {
		found := root + "/" + in.fresh()
		switch {
		case s.name == ".git":
			found = root + "/.git"
		case s.name != "":
			found += "/" + s.name
		case !s.filtered:
			if found = root + "/*"; !s.shallow && !s.dirsOnly {
				found = root + "/" + EveryFile
			}
			in.markPattern(found)
		}
		if s.dirsOnly && !s.filtered {
			found += "/"
			in.markPattern(found)
		}
		if s.deletes && !s.dirsOnly { // -delete leaves a directory that is not empty
			in.uses(c, Remove, found)
		}
		for _, args := range s.commands {
			in.subshell(func() {
				item := found
				if s.moves {
					item = Resolve(in.dir(), found)
					if !s.filtered {
						in.markPattern(item)
					}
					in.set(dirKey, in.fresh())
				}
				in.run(in.replaced(args, "{}", item))
			})
		}
		if s.prints {
			in.print(found + "\n")
		}
	})
}
