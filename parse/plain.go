package parse

import (
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// PlainCommand is a program of a script that Plain accepts.
type PlainCommand struct {
	Argv []string
	// Globs are those of its words that bash replaces if they match files.
	Globs []string
	Dir   string
	// Piped says that its input is an earlier program's output, and NoInput that it is /dev/null.
	Piped, NoInput bool
}

// Plain returns the programs of a script that starts in dir, if it is only lists and pipelines of
// programs with literal words, after any number of cd. It returns nil at the least doubt.
func Plain(script, dir string, env []string) (commands []PlainCommand) {
	var err error
	defer catchLimit(&err)
	p := plainReader{in: newInterpreter(Context{}, len(script)), dir: dir}
	stmts, ok := p.in.exactly(script)
	if !ok || changesBash(env) {
		return nil
	}
	for _, stmt := range stmts {
		if !p.statement(stmt, PlainCommand{}, false) {
			return nil
		}
	}
	return p.commands
}

// exactly parses text that needs no mending, and that bash reads as it is.
func (in *interpreter) exactly(text string) ([]*syntax.Stmt, bool) {
	if len(text) > MaxSize || strings.ContainsAny(text, "\x00\r") || !Known(text) {
		return nil, false
	}
	stmts, err := in.parseStrictly(text)
	in.src = &source{text: text}
	return stmts, err == nil
}

type plainReader struct {
	in       *interpreter
	dir      string
	commands []PlainCommand
}

// statement adds the programs of stmt. The first takes its input as next says. With apart, a cd
// would not move the programs that follow, or might not run.
func (p *plainReader) statement(stmt *syntax.Stmt, next PlainCommand, apart bool) bool {
	if stmt.Background || stmt.Coprocess || stmt.Negated {
		return false
	}
	for _, redirect := range stmt.Redirs {
		switch target := redirect.Word.Lit(); {
		case redirect.Op == syntax.RdrIn && redirect.N == nil && target == "/dev/null":
			next.Piped, next.NoInput = false, true
		case redirect.Op == syntax.DplOut && OneOf(target, "1 2"):
		case OneOf(redirect.Op.String(), "> >> &>") && target == "/dev/null":
		default:
			return false
		}
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.BinaryCmd:
		isPipe := cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll
		return p.statement(cmd.X, next, apart || isPipe) &&
			p.statement(cmd.Y, PlainCommand{Piped: isPipe}, apart || cmd.Op != syntax.AndStmt)
	case *syntax.CallExpr:
		return len(cmd.Assigns) == 0 && p.call(cmd.Args, next, apart)
	}
	return false
}

func (p *plainReader) call(words []*syntax.Word, command PlainCommand, apart bool) bool {
	for _, word := range words {
		for _, parts := range p.in.expandBraces(word) {
			isGlob, ok := plainWord(parts)
			if !ok {
				return false
			}
			text := p.in.text(&syntax.Word{Parts: parts})
			command.Argv = append(command.Argv, text)
			if isGlob {
				command.Globs = append(command.Globs, text)
			}
		}
	}
	switch argv := command.Argv; {
	case OneOf(argv[0], "echo true pwd"):
		return true
	case argv[0] == "cd":
		return len(argv) == 2 && !apart && command.Globs == nil && p.changeDirectory(argv[1])
	}
	command.Dir = p.dir
	p.commands = append(p.commands, command)
	return namesProgram(command.Argv[0])
}

func (p *plainReader) changeDirectory(to string) bool {
	// Bash takes ".." off the text of a path, whatever symlinks are in it.
	if len(p.commands) > 0 || strings.HasPrefix(to, "-") || strings.Contains(to, "..") {
		return false
	}
	if !path.IsAbs(to) {
		to = path.Join(p.dir, to)
	}
	p.dir = to
	return true
}

// plainWord accepts a word in which bash expands nothing, or only * and ?.
func plainWord(parts []syntax.WordPart) (isGlob, ok bool) {
	var bare, quoted string
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			bare += part.Value
		case *syntax.SglQuoted:
			quoted += part.Value
			if part.Dollar {
				return false, false
			}
		case *syntax.DblQuoted:
			text := (&syntax.Word{Parts: part.Parts}).Lit()
			quoted += text
			if part.Dollar || (text == "" && len(part.Parts) > 0) {
				return false, false
			}
		default:
			return false, false
		}
	}
	isGlob = strings.ContainsAny(bare, "*?")
	hasEscapes := strings.Contains(bare, `\`) || strings.ContainsAny(quoted, `*?[\`)
	isDoubtfulGlob := isGlob && hasEscapes
	return isGlob, len(parts) > 0 && !strings.ContainsAny(bare, "~[") && !isDoubtfulGlob
}
