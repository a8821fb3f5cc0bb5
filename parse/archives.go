package parse

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

func (in *interpreter) tar(c *Command) {
	const valued = "fCTXIbHKNV"
	args := c.Args
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") { // in "tar czf x" the values follow in order
		var spelled []string
		letters, rest := args[0][:min(len(args[0]), 32)], args[1:]
		for _, letter := range []byte(letters) {
			if spelled = append(spelled, shortName(letter)); strings.IndexByte(valued, letter) >= 0 && len(rest) > 0 {
				spelled, rest = append(spelled, rest[0]), rest[1:]
			}
		}
		args = slices.Concat(spelled, rest)
	}
	a := Grammar{
		Short: valued,
		Long: "file directory exclude exclude-from files-from transform strip-components owner group mode mtime " +
			"format to-command use-compress-program newer sort",
	}.Parse(args)
	file, dir := a.Value("-f --file"), a.Value("-C --directory")
	if file == "" {
		file = "-"
	}
	if a.Has("-c --create -r --append -u --update") {
		in.uses(c, Write, file)
		if len(a.Values("-C --directory")) < 2 {
			in.changeDir(dir)
			in.readTrees(c, a.Operands)
		}
		in.printDerived("")
		return
	}
	in.uses(c, Read, file)
	if code := a.Value("--to-command"); code != "" {
		in.fds[0] = in.input(file)
		in.childShell(c, code, nil)
	} else if a.Has("-x --extract --get") {
		in.unpack(file, dir, a.Has("-O --to-stdout"))
	}
}

// archive is a download that has been unpacked. Its members' names are unknown.
type archive struct {
	traces string
	dir    string // where it was unpacked
	own    bool   // dir was named for the purpose
	stem   string // the start of its name, which its members are likely to share
}

func (in *interpreter) unpack(file, dir string, prints bool) {
	traces := in.input(file).traced()
	if prints {
		in.printDerived(traces)
		return
	}
	in.eachHole(in.downloads(traces), func(_ string, h *hole) {
		if at := slices.IndexFunc(h.download.Args, isURL); at >= 0 && file == "-" {
			file = remoteName(h.download.Args[at])
		}
	})
	in.noteArchive(traces, dir, file)
}

func (in *interpreter) noteArchive(traces, dir, name string) {
	if traces != "" && len(in.archives) < maxTraces {
		key := in.key(cmp.Or(dir, "."))
		own := key != in.key(".") && !OneOf(key, "/ /tmp /var/tmp /usr /usr/local /opt")
		in.archives = append(in.archives, archive{traces, key, own, stem(path.Base(name))})
	}
}

func stem(name string) string {
	if end := strings.IndexAny(name, "-_."); end >= 0 {
		return name[:end]
	}
	return name
}

// openCode is open for a file that is about to be run. It also knows the
// files that all but certainly came out of a downloaded archive.
func (in *interpreter) openCode(name string) *stream {
	s := in.open(name)
	if s != nil && in.model.files[s.copyOf] != nil {
		return in.model.files[s.copyOf] // a link that was made before its target
	}
	if s != nil || len(in.archives) == 0 {
		return s
	}
	key := in.key(name)
	for _, a := range in.archives {
		member, inside := strings.CutPrefix(key, strings.TrimSuffix(a.dir, "/")+"/")
		top, _, nested := strings.Cut(member, "/")
		named := stem(top) == a.stem && (nested || path.Ext(top) == "" || top == a.stem+".sh")
		if inside && (a.own || named || OneOf(path.Base(member), "install install.sh setup.sh")) {
			in.eachHole(in.downloads(a.traces), func(_ string, h *hole) {
				s = in.streamOf(in.newHole(hole{download: h.download, member: key}))
			})
		}
	}
	return s
}
