package parse

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// vouch notes that the code that follows runs only if these downloads matched a checksum.
func (in *interpreter) vouch(downloads string) { in.verified = in.addTraces(in.verified, downloads) }

// checksum models the programs that compute or check a digest or a signature.
func (in *interpreter) checksum(c *Command) (result outcome, ok bool) {
	switch c.Name {
	case "sha256sum", "sha512sum", "sha384sum", "sha224sum", "sha1sum", "md5sum", "b2sum", "b3sum", "shasum", "cksum":
		a := Grammar{Short: "al", Long: "algorithm length"}.Parse(c.Args)
		in.uses(c, Read, a.Operands...)
		if a.Has("-c --check") {
			result.ifOK = in.listed(a.Operands)
			in.printDigest(result.ifOK) // for `| grep OK`
		} else {
			in.printDigest(in.tracesOf(a.Operands))
		}
	case "gpg", "gpg2", "gpgv", "cosign", "minisign", "signify", "openssl", "ssh-keygen", "slsa-verifier", "gh":
		has := func(words string) bool {
			return slices.ContainsFunc(c.Args, func(arg string) bool { return OneOf(arg, words) })
		}
		switch {
		case c.Name == "gpgv" || has("--verify -verify verify verify-blob verify-artifact -V -Vm"):
			result.ifOK = in.signed(c.Args)
		case c.Name == "openssl" && has("dgst sha256 sha512 sha1"):
			in.printDigest(in.tracesOf(c.Args) + in.fds[0].traced())
		default:
			return result, false
		}
	default:
		return result, false
	}
	return result, true
}

func (in *interpreter) printDigest(downloads string) {
	if in.fds[1] != nil {
		in.print(in.newHole(hole{digestOf: in.downloads(downloads)}))
	}
}

// tracesOf returns the traces of what a filter reads: its files, else standard input.
func (in *interpreter) tracesOf(files []string) (traces string) {
	if len(files) == 0 {
		return in.fds[0].traced()
	}
	if len(in.model.files) == 0 && in.fds[0] == nil {
		return ""
	}
	for _, name := range files {
		traces = in.addTraces(traces, in.input(name).traced())
	}
	return traces
}

// signed returns the downloads that a signature check covers. A detached
// signature may be named alone, for the file without its suffix.
func (in *interpreter) signed(args []string) (traces string) {
	for _, arg := range args {
		stem := strings.TrimSuffix(strings.TrimSuffix(arg, ".asc"), ".sig")
		traces = in.addTraces(traces, in.open(arg).traced()+in.open(stem).traced())
	}
	return traces
}

// listed returns the downloads that lists of checksums name. A list whose
// names are not known is taken to name all.
func (in *interpreter) listed(lists []string) (covered string) {
	if len(lists) == 0 {
		lists = []string{"-"}
	}
	for _, list := range lists {
		text := in.input(list).String()
		in.spendBytes(len(text) * 8)
		for line := range strings.Lines(text) {
			words := strings.Fields(line)
			switch {
			case len(words) == 0 || in.digested(line) != "": // a file always matches its own digest
			case len(words) == 1 && !Known(line):
				covered = in.addTraces(covered, in.downloaded)
			default:
				for _, word := range words[1:] {
					covered = in.addTraces(covered, in.open(strings.Trim(word, "*()")).traced())
				}
			}
		}
	}
	return covered
}

// digested returns the downloads whose checksums text holds.
func (in *interpreter) digested(text string) (downloads string) {
	in.eachHole(in.addTraces("", text), func(_ string, h *hole) { downloads += h.digestOf })
	return downloads
}

// compare models test and [, where they compare a checksum with something else.
func (in *interpreter) compare(args []string) (result outcome) {
	negated := len(args) > 0 && args[0] == "!"
	if negated {
		args = args[1:]
	}
	if len(args) < 3 || !OneOf(args[1], "= == != =~") {
		return result
	}
	left, right := in.digested(args[0]), in.digested(args[2])
	if left == right {
		return result
	}
	if negated != (args[1] == "!=") {
		return outcome{ifFailed: left + right}
	}
	return outcome{ifOK: left + right}
}

// test models [[ ... ]].
func (in *interpreter) test(expr syntax.TestExpr) (result outcome) {
	in.descend()
	defer in.ascend()
	switch expr := expr.(type) {
	case *syntax.Word:
		in.text(expr)
	case *syntax.ParenTest:
		return in.test(expr.X)
	case *syntax.UnaryTest:
		if word, ok := expr.X.(*syntax.Word); ok {
			in.noteTest(expr.Op.String(), in.text(word))
		} else if inner := in.test(expr.X); expr.Op == syntax.TsNot {
			result.ifOK, result.ifFailed = inner.ifFailed, inner.ifOK
		}
	case *syntax.BinaryTest:
		x, isWord := expr.X.(*syntax.Word)
		if y, ok := expr.Y.(*syntax.Word); ok && isWord {
			return in.compare([]string{in.text(x), expr.Op.String(), in.text(y)})
		}
		left, right := in.test(expr.X), in.test(expr.Y)
		if expr.Op == syntax.AndTest {
			result.ifOK = in.addTraces(left.ifOK, right.ifOK)
		} else {
			result.ifFailed = in.addTraces(left.ifFailed, right.ifFailed)
		}
	}
	return result
}
