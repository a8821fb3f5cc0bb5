// Package parse turns shell text into the commands that it runs, the files
// that they use and the flows between them. It runs nothing, touches no file
// and knows no policy.
//
// Much cannot be known before execution: what a program prints, what a file on
// disk holds, which branch is taken. Such text becomes a hole (see Known).
// Every branch is followed, and a list joined by && is taken to succeed.
package parse

import (
	"cmp"
	"path"
	"strings"
)

// Context is where a command starts.
type Context struct {
	Dir string   // absolute, or empty if unknown
	Env []string // NAME=value
	// WorkTree is the top of the git work tree that holds Dir, if that is known.
	WorkTree string
}

// Model is what a command would do.
type Model struct {
	Commands    []*Command // in order, with wrappers and what they wrap
	Files       []FileUse
	Evaluations []Evaluation
	Exports     []Export
	Variables   []string // read from the environment, in order of first use

	files    map[string]*stream
	patterns map[string]bool
}

// Command is one program or builtin that runs.
type Command struct {
	Name string   // the program's base name
	Args []string // the words after it
	Dir  string   // its working directory
	Span Span

	Builtin   bool
	Elsewhere bool // in a container or on another host, where paths are not ours
	ForkBomb  bool // a function that does nothing but pipe itself into itself

	Input Content  // what it is given on standard input
	Dials []string // the addresses to which its program connects, if that is spelled out in another language
}

// Content is what a pipe or file holds.
type Content struct {
	Text   string
	CopyOf string // if set, the text is that of the file at this path
}

// Access is what a program does to a file's contents.
type Access uint8

// The kinds of access.
const (
	Read Access = iota
	Write
	Remove
	MakeDirectory
)

// FileUse is a file that a program or redirection certainly uses, if it runs.
type FileUse struct {
	Name   string // as the program gets it
	Dir    string // what a relative Name starts from
	Access Access
	Span   Span
	By     *Command // nil for a redirection

	Recursive bool
	Pattern   bool   // Name is a glob
	Entry     string // if Name is a directory, the entry in it that is written
	Tested    bool   // the script has asked whether it exists, so the use may depend on that
	Embedded  bool   // found in another language's code, whose directory and branches are not followed
}

// Path returns the file's clean absolute path, which may hold holes.
func (u FileUse) Path() string { return Resolve(u.Dir, u.Name) }

// Evaluation is a flow in which bytes from the network become code.
type Evaluation struct {
	Download, Runner *Command
	// Member, if set, is the file that is run. It is only presumed to come
	// from a downloaded archive, which is wrong if it exists already.
	Member string
}

// Export is a variable that the script puts in a program's environment.
type Export struct {
	Name, Value string
	Span        Span
}

// Written returns what the script itself leaves in the file at an absolute path.
func (m *Model) Written(file string) (content Content, ok bool) {
	s, ok := m.files[file]
	return s.content(), ok
}

// IsPattern reports whether bash would expand this word of a command as a glob.
func (m *Model) IsPattern(word string) bool { return m.patterns[word] }

// Resolve joins a name to a directory. A name that starts with a hole may be absolute.
func Resolve(dir, name string) string {
	if !path.IsAbs(name) && !startsWithHole(name) {
		name = cmp.Or(dir, unknown) + "/" + name
	}
	// A hole may hold any number of directories, so ".." does not cancel it.
	if at, _ := nextHole(name); at >= 0 && strings.Contains(name[at:], "..") {
		return name
	}
	return path.Clean(name)
}

// Script models a bash script; params are $0, $1 and so on. The error is a
// *SyntaxError or a *LimitError.
func Script(ctx Context, text string, params ...string) (*Model, error) {
	return build(ctx, text, func(in *interpreter) error {
		in.setParams(params)
		if len(text) > maxWholeTree {
			return in.walkInPieces(text)
		}
		src, stmts, err := in.parse(text)
		if err != nil {
			return err
		}
		in.src = src
		in.statements(stmts)
		return nil
	})
}

// Argv models a program that is started with these words and no shell.
func Argv(ctx Context, argv []string) (*Model, error) {
	text := strings.Join(argv, " ")
	return build(ctx, text, func(in *interpreter) error {
		in.src = &source{text: text, nested: true}
		in.span = Span{in.src, 0, len(text)}
		words := make([]string, len(argv))
		for i, word := range argv {
			words[i] = withoutHoles(word)
		}
		in.run(words)
		return nil
	})
}

func build(ctx Context, text string, fill func(*interpreter) error) (m *Model, err error) {
	defer catchLimit(&err)
	in := newInterpreter(ctx, len(text))
	if len(text) > MaxSize {
		in.exceed("size", MaxSize, "bytes")
	}
	if err := fill(in); err != nil {
		return nil, err
	}
	return &in.model, nil
}

// CheckSyntax returns the *SyntaxError or *LimitError of text that cannot be parsed.
func CheckSyntax(text string) error {
	_, err := build(Context{}, text, func(in *interpreter) error {
		_, _, err := in.parse(text)
		return err
	})
	return err
}
