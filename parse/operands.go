package parse

import (
	"cmp"
	"slices"
	"strings"
)

// fileProgram describes which of a program's words are files whose contents it uses.
type fileProgram struct {
	Grammar
	access    Access // what it does to its operands
	scripted  string // unless one of these options is given, the first operand is a pattern or script
	reads     string // options whose value it reads
	writes    string // options whose value it writes
	recursive string // options with which it reads directories, or "always"
	inPlace   string // options with which it also writes its operands
	inert     string // options with which the operands are not read
	most      int    // how many operands are such files, if not all
}

// fileProgramFor lists only programs whose grammar is certain, since a value
// taken for a file, as in `grep --exclude .env`, would be a wrong refusal.
func fileProgramFor(name string) (p fileProgram, ok bool) {
	values := func(short, long string) Grammar { return Grammar{Short: short, Long: long} }
	switch name {
	case "tac", "rev", "less", "more", "most", "zcat", "bzcat", "xzcat", "zstdcat", "zless", "sum", "wc", "comm", "cmp",
		"expand", "unexpand", "base32", "basenc", "col", "lolcat", "gzip", "gunzip", "bzip2", "bunzip2", "xz", "unxz",
		"zstd", "unzstd", "vi", "vim", "nvim", "view", "nano", "emacs", "ed", "ex", "dos2unix", "unix2dos":
		p.Grammar = values("pPcS", "cmd")
		if OneOf(name, "wc gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd") {
			p.Grammar = Grammar{}
		}
	case "head", "tail":
		p.Grammar = values("ncs", "lines bytes pid sleep-interval")
	case "bat", "batcat":
		p.Grammar = values("lrHm", "language line-range style theme file-name")
	case "nl", "fold", "fmt", "pr":
		p.Grammar = values("bdhilnsvw", "width")
		if name != "nl" {
			p.Grammar = values("whl", "width")
		}
	case "base64":
		p = fileProgram{Grammar: values("wio", "wrap"), reads: "-i", writes: "-o"}
	case "od", "hexdump", "hd", "strings":
		p.Grammar = values("AjNtnse", "")
	case "xxd", "uniq", "split":
		p = fileProgram{Grammar: values("lsgfwbnaC", ""), most: 1}
	case "cut":
		p.Grammar = values("bcdf", "bytes characters delimiter fields output-delimiter")
	case "paste", "column", "join":
		p.Grammar = values("dtoec12", "delimiters separator output-separator")
		if name == "column" {
			p.Grammar = values("socN", "separator output-separator")
		}
	case "sort":
		p = fileProgram{
			Grammar: values("ktoST", "key field-separator output temporary-directory buffer-size"),
			writes:  "-o --output",
		}
	case "shuf":
		p = fileProgram{
			Grammar: values("nio", "head-count input-range output"), writes: "-o --output", inert: "-e --echo",
		}
	case "iconv":
		p = fileProgram{Grammar: values("fto", "from-code to-code output"), writes: "-o --output"}
	case "diff", "sdiff", "colordiff", "diff3":
		p.Grammar = values("xXIFLCUWS", "exclude exclude-from label ignore-matching-lines")
	case "grep", "egrep", "fgrep", "zgrep":
		p = fileProgram{
			Grammar: values("efmABCdD", "regexp file include exclude exclude-dir exclude-from max-count "+
				"context after-context before-context label"),
			scripted:  "-e -f --regexp --file",
			reads:     "-f --file",
			recursive: "-r -R --recursive",
		}
	case "rg", "ag", "ack":
		p = fileProgram{
			Grammar: values("efgmtTABCMjrEdG", "regexp file glob iglob type type-not type-add max-count "+
				"context after-context before-context replace max-depth max-columns color colors sort sortr "+
				"ignore ignore-dir ignore-file encoding threads max-filesize pre"),
			scripted:  "-e -f --regexp --file",
			reads:     "-f --file",
			recursive: "always",
			inert:     "--files",
		}
	case "sed", "gsed":
		p = fileProgram{
			Grammar:  Grammar{Short: "efl", Attached: "i", Long: "expression file"},
			scripted: "-e -f --expression --file", reads: "-f --file", inPlace: "-i --in-place",
		}
	case "jq", "gojq", "yq":
		p = fileProgram{
			Grammar:  values("fLopI", "from-file indent"),
			scripted: "-f --from-file",
			inert:    "--args --jsonargs -n --null-input",
		}
	case "touch", "truncate":
		p = fileProgram{Grammar: values("rdts", "reference date size"), access: Write}
	case "sqlite3":
		p.most = 1
		p.InOrder = true
	default:
		return p, false
	}
	return p, true
}

// ordinary models any other program: its output is unknown, and may carry what it read.
func (in *interpreter) ordinary(c *Command) (result outcome) {
	p, known := fileProgramFor(c.Name)
	traces := in.fds[0].traced()
	if known {
		traces = in.useOperands(c, p)
	} else {
		traces = in.addTraces(traces, in.tracesOf(c.Args))
		in.namedOptions(c, traces)
	}
	switch c.Name {
	case "wc", "stat", "file", "du", "chmod", "date", "sum":
		traces = "" // they print facts about their input, not its text
	case "grep", "egrep", "fgrep", "cmp", "diff":
		if !slices.Contains(c.Args, "-v") {
			result.ifOK = in.digested(traces + strings.Join(c.Args, ""))
		}
	}
	if traces == "" && in.fds[0] == nil && in.fds[1] != nil && len(c.Args) < 4 {
		// $(uname -m) is the same each time, so a name that holds it can be followed.
		in.print(in.standIn(c.Name+" "+strings.Join(c.Args, " "), hole{}))
		return result
	}
	in.printDerived(traces)
	return result
}

// useOperands records a known program's files, and returns the traces of its input.
func (in *interpreter) useOperands(c *Command, p fileProgram) string {
	args := c.Args
	if strings.HasSuffix(c.Name, "q") {
		args = in.withoutJQPairs(c)
	}
	a := p.Parse(args)
	files := a.Operands
	if c.Name == "yq" && OneOf(a.Operand(0), "e eval ea eval-all") {
		files = files[1:]
	} else if c.Name == "yq" && OneOf(a.Operand(0), "r read w write d delete") {
		files = a.From(1)[:min(len(files)-1, 1)]
		p.scripted = ""
	}
	if p.scripted != "" && !a.Has(p.scripted) && len(files) > 0 {
		if files[0] == "" && a.Has("-i") { // BSD's sed -i ''
			files = files[1:]
		}
		files = files[min(1, len(files)):]
	}
	if p.most > 0 {
		files = files[:min(len(files), p.most)]
	}
	if a.Has(p.inert) || a.Has("--help --version") {
		files = nil
	}
	traces := in.tracesOf(files)
	in.uses(c, Read, a.Values(p.reads)...)
	script := cmp.Or(a.Value("-e"), a.Operand(0))
	if c.Name == "sed" && (script == "e" || script == "s/.*/&/e" || script == "s/^//e") {
		in.evaluate(c, traces) // GNU sed runs each line
	}
	recursive, inPlace := p.recursive == "always" || a.Has(p.recursive), a.Has(p.inPlace)
	for _, name := range files {
		in.use(c, FileUse{Name: name, Access: p.access, Recursive: recursive})
		if inPlace {
			in.save(c, name, in.derive(in.open(name).traced()))
		}
	}
	for _, name := range a.Values(p.writes) {
		in.save(c, name, in.derive(traces))
	}
	return traces
}

// withoutJQPairs drops jq's options that take two values.
func (in *interpreter) withoutJQPairs(c *Command) (args []string) {
	for i := 0; i < len(c.Args); i++ {
		if !OneOf(c.Args[i], "--arg --argjson --rawfile --slurpfile") || i+2 >= len(c.Args) {
			args = append(args, c.Args[i])
			continue
		}
		if strings.HasSuffix(c.Args[i], "file") {
			in.uses(c, Read, c.Args[i+2])
		}
		i += 2
	}
	return args
}

// namedOptions models programs whose files are told by their options alone.
func (in *interpreter) namedOptions(c *Command, traces string) {
	const converters = "openssl gpg age gcc cc g++ c++ clang clang++ rustc go"
	for i, word := range c.Args[:max(len(c.Args)-1, 0)] {
		switch value := c.Args[i+1]; {
		case c.Name == "openssl" && word == "-in":
			in.uses(c, Read, value)
		case OneOf(word, "-o -out --output") && traces != "" && OneOf(c.Name, converters):
			in.save(c, value, traces)
		case OneOf(c.Name, "make gmake") && OneOf(word, "-f --file --makefile"):
			in.evaluate(c, in.input(value).traced())
		}
	}
	switch first := (Arguments{Operands: c.Args}).Operand(0); c.Name {
	case "make", "gmake":
		if first == "-f-" {
			in.evaluate(c, traces)
		}
		in.evaluate(c, in.open("Makefile").traced())
	case "crontab":
		in.evaluate(c, traces)
		in.spendBytes(len(c.Input.Text) * 8)
		for _, line := range lines(c.Input.Text) {
			if fields := strings.SplitN(line, " ", 6); len(fields) == 6 && line[0] != '#' && line[0] != '@' {
				in.elsewhere(func() { in.childShell(c, fields[5], nil) })
			}
		}
	case "go":
		if first == "run" && len(c.Args) > 1 {
			in.evaluate(c, in.open(c.Args[1]).traced())
		}
	case "gcc", "cc", "g++", "clang":
		if traces != "" && !slices.Contains(c.Args, "-o") {
			in.save(c, "a.out", traces)
		}
	}
}
