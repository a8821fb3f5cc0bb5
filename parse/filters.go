package parse

import (
	"encoding/base64"
	"encoding/hex"
	"path"
	"slices"
	"strings"
)

// filter models the programs whose output can be worked out from known input.
func (in *interpreter) filter(c *Command) bool {
	switch c.Name {
	case "echo", "printf", "pwd", "which":
		in.printer(c)
	case "cat", "pv":
		in.cat(c)
	case "tee", "sponge":
		a, text := Grammar{}.Parse(c.Args), in.contents(in.fds[0])
		in.uses(c, Write, a.Operands...)
		appending := a.Has("-a --append")
		for _, name := range a.Operands {
			in.write(in.create(name, appending), text)
		}
		in.print(text)
	case "base64", "xxd", "rev", "tr":
		return in.decode(c)
	case "gunzip", "gzip", "bunzip2", "bzip2", "unxz", "xz", "unzstd", "zstd":
		a := Grammar{Short: "SoT"}.Parse(c.Args)
		prints := a.Has("-c --stdout")
		for _, name := range a.Operands {
			if traces := in.open(name).traced(); traces != "" && path.Ext(name) != "" && !prints {
				in.write(in.create(strings.TrimSuffix(name, path.Ext(name)), false), traces)
			}
		}
		return false
	case "printenv":
		for _, name := range (Grammar{}).Parse(c.Args).Operands {
			in.noteRead(name)
			in.print(in.lookup(name) + "\n")
		}
		if len(c.Args) == 0 {
			in.printDerived("")
		}
	case "mktemp":
		in.print(in.temporaryName(c) + "\n")
	case "basename", "dirname", "realpath", "readlink", "ls":
		in.printName(c)
	default:
		return false
	}
	return true
}

func (in *interpreter) cat(c *Command) {
	files := Grammar{}.Parse(c.Args).Operands
	in.uses(c, Read, files...)
	if len(files) == 0 {
		files = []string{"-"}
	}
	for _, name := range files {
		in.copyInto(in.fds[1], in.input(name), name)
	}
}

func (in *interpreter) temporaryName(c *Command) string {
	a := Grammar{Short: "p", Long: "suffix"}.Parse(c.Args)
	if a.Has("-p --tmpdir") || (len(a.Operands) > 0 && !a.Has("-t") && !strings.HasPrefix(a.Operands[0], "/tmp/")) {
		return in.fresh()
	}
	return "/tmp/" + in.fresh()
}

func (in *interpreter) printName(c *Command) {
	a := Grammar{}.Parse(c.Args)
	name, plain := a.Operand(0), len(a.Operands) == 1 && len(a.Options) == 0
	hasKnownParent := strings.Contains(name, "/") && Known(path.Base(name)) && !in.model.patterns[name]
	switch {
	case in.fds[1] == nil:
		return
	case c.Name == "basename" && plain:
		name = path.Base(name)
	case c.Name == "dirname" && plain && hasKnownParent:
		name = path.Dir(strings.TrimSuffix(name, "/"))
	case c.Name == "realpath" && plain, c.Name == "readlink" && a.Has("-f") && len(a.Operands) == 1:
		name = Resolve(in.dir(), name)
	case c.Name == "ls" && len(a.Operands) == 0 && !a.Has("-l -d"):
		name = "*"
		in.markPattern(name)
	default:
		name = in.fresh()
	}
	in.print(name + "\n")
}

// decode undoes the encodings in which a command can be spelled out, as in
// `echo c3VkbyBpZA== | base64 -d | sh`. It reports whether it could.
func (in *interpreter) decode(c *Command) bool {
	a, text := Grammar{}.Parse(c.Args), in.fds[0].String()
	if c.Name != "tr" && len(a.Operands) == 1 {
		text = in.input(a.Operands[0]).String()
	}
	if in.fds[1] == nil || len(text) > 1<<20 || !Known(text) {
		return false
	}
	in.spendBytes(len(text) * 8)
	var decoded []byte
	var err error
	switch packed := strings.Join(strings.Fields(text), ""); {
	case c.Name == "base64" && a.Has("-d -D --decode"):
		decoded, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(packed, "="))
	case c.Name == "xxd" && a.Has("-r") && a.Has("-p"):
		decoded, err = hex.DecodeString(packed)
	case c.Name == "rev":
		for _, line := range lines(text) {
			runes := []rune(line)
			slices.Reverse(runes)
			decoded = append(decoded, string(runes)+"\n"...)
		}
	case c.Name == "tr" && len(a.Options) == 0 && len(a.Operands) == 2 &&
		!strings.ContainsAny(a.Operands[0]+a.Operands[1], `[\`):
		decoded = translate(text, a.Operands[0], a.Operands[1])
	default:
		return false
	}
	if err == nil {
		in.print(withoutHoles(string(decoded)))
	}
	return err == nil
}

func translate(text, fromSet, toSet string) []byte {
	members := func(set string) (all []byte) {
		for i := 0; i < len(set) && len(all) < 256; i++ {
			if all = append(all, set[i]); i+2 < len(set) && set[i+1] == '-' {
				for c := int(set[i]) + 1; c <= int(set[i+2]); c++ {
					all = append(all, byte(c))
				}
				i += 2
			}
		}
		return all
	}
	from, to, out := string(members(fromSet)), members(toSet), []byte(text)
	for i, c := range out {
		if at := strings.IndexByte(from, c); at >= 0 && len(to) > 0 {
			out[i] = to[min(at, len(to)-1)]
		}
	}
	return out
}
