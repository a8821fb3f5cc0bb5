package parse

import (
	"path"
	"slices"
	"strings"
)

// transfer models the programs that copy, move, pack and remove files.
func (in *interpreter) transfer(c *Command) bool {
	switch c.Name {
	case "cp", "mv", "install", "ln":
		in.copy(c, Grammar{Short: "tSmog", Long: "target-directory suffix mode owner group"}.Parse(c.Args))
	case "scp", "sftp":
		in.copy(c, Grammar{Short: "cFiJloPS"}.Parse(c.Args))
	case "rsync":
		in.copy(c, Grammar{
			Short: "efBTM",
			Long:  "exclude include exclude-from include-from files-from filter rsh chmod chown port link-dest log-file rsync-path",
		}.Parse(c.Args))
	case "rm", "unlink", "rimraf", "shred":
		in.remove(c)
	case "dd":
		in.dd(c)
	case "mkdir":
		in.uses(c, MakeDirectory, Grammar{Short: "m", Long: "mode"}.Parse(c.Args).Operands...)
	case "mkfifo", "mknod":
		for _, name := range (Grammar{Short: "m", Long: "mode"}).Parse(c.Args).Operands {
			later := in.fresh()
			s := in.streamOf(later)
			s.fifo = later
			in.store(in.key(name), s)
		}
	case "tar", "bsdtar", "gtar":
		in.tar(c)
	case "unzip":
		a := Grammar{Short: "dPx"}.Parse(c.Args)
		in.uses(c, Read, a.Operand(0))
		in.unpack(a.Operand(0), a.Value("-d"), a.Has("-p -c"))
	case "zip":
		args := c.Args
		if at := slices.IndexFunc(args, func(word string) bool { return OneOf(word, "-x --exclude -i --include -d") }); at >= 0 {
			args = args[:at]
		}
		a := Grammar{Short: "bntPZ"}.Parse(args)
		in.uses(c, Write, a.Operand(0))
		in.readTrees(c, a.From(1))
	default:
		return false
	}
	return true
}

func (in *interpreter) readTrees(c *Command, names []string) {
	for _, name := range names {
		in.use(c, FileUse{Name: name, Access: Read, Recursive: true})
	}
}

func (in *interpreter) copy(c *Command, a Arguments) {
	networked := OneOf(c.Name, "scp sftp rsync")
	sources, target := a.Operands, ""
	switch {
	case a.Has("--help --dry-run") || c.Name == "install" && a.Has("-d --directory") || c.Name == "rsync" && a.Has("-n"):
		return
	case !networked && a.Has("-t --target-directory"):
		target = a.Value("-t --target-directory") + "/"
	case len(sources) > 1:
		sources, target = sources[:len(sources)-1], sources[len(sources)-1]
	case c.Name == "ln" || c.Name == "sftp":
		target = "./"
	default:
		return
	}
	remote := func(name string) bool {
		host, _, ok := strings.Cut(name, ":")
		return networked && ok && !strings.Contains(host, "/")
	}
	for _, source := range sources {
		content := in.open(source)
		switch {
		case remote(source):
			content = in.streamOf(in.download(c))
			_, source, _ = strings.Cut(source, ":")
		case c.Name == "mv":
			in.use(c, FileUse{Name: source, Access: Remove, Recursive: target == "/dev/null"})
		case c.Name != "ln" || !a.Has("-s --symbolic"):
			in.use(c, FileUse{Name: source, Access: Read, Recursive: a.Has("-r -R -a --recursive --archive")})
		}
		if remote(target) {
			continue
		}
		if content == nil {
			content = &stream{copyOf: source}
			content.text.WriteString(unknown)
		}
		// With -n an existing file is left alone, and nothing is written.
		if !a.Has("-n --no-clobber") {
			in.place(c, content, source, target)
		}
		if a.Has("--delete") && strings.HasSuffix(source, "/") && strings.Contains(path.Base(source), "empty") {
			in.use(c, FileUse{Name: target, Access: Remove, Recursive: true})
		}
	}
}

// place puts a file's content at target, which may be a directory.
func (in *interpreter) place(c *Command, content *stream, source, target string) {
	base := path.Base(source)
	in.use(c, FileUse{Name: target, Access: Write, Entry: base})
	names := []string{target + "/" + base}
	if !strings.HasSuffix(target, "/") && !OneOf(path.Base(target), ". ..") {
		names = append(names, target)
	}
	for _, name := range names {
		if s := in.create(name, false); s != nil && s != content {
			s.copyOf = content.copyOf
			in.write(s, content.String())
		}
	}
}

func (in *interpreter) remove(c *Command) {
	a := Grammar{}.Parse(c.Args)
	if c.Name == "shred" {
		in.uses(c, Write, Grammar{Short: "ns", Long: "iterations size random-source"}.Parse(c.Args).Operands...)
		return
	}
	recursive := c.Name == "rimraf" || a.Has("-r -R") || slices.ContainsFunc(a.Options, func(o Option) bool {
		return len(o.Name) > 2 && strings.HasPrefix("--recursive", o.Name) // getopt takes any prefix
	})
	if a.Has("--help --version") {
		return
	}
	for _, name := range a.Operands {
		in.use(c, FileUse{Name: name, Access: Remove, Recursive: recursive})
	}
}

func (in *interpreter) dd(c *Command) {
	input, target := in.fds[0], ""
	for _, word := range c.Args {
		if file, ok := strings.CutPrefix(word, "if="); ok {
			in.uses(c, Read, file)
			input = in.open(file)
		} else if file, ok := strings.CutPrefix(word, "of="); ok {
			target = file
		}
	}
	if target != "" {
		in.save(c, target, input.String())
	} else {
		in.print(input.String())
	}
}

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
		Long: "file directory exclude exclude-from files-from transform strip-components owner group mode mtime format " +
			"to-command use-compress-program newer sort",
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
	if traces != "" && len(in.archives) < maxTraces {
		key := in.key(dir + "/.")
		if dir == "" {
			key = in.key(".")
		}
		own := dir != "" && key != in.key(".") && !OneOf(key, "/ /tmp /var/tmp /usr /usr/local /opt")
		in.archives = append(in.archives, archive{traces, key, own, stem(path.Base(file))})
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
	if s := in.open(name); s != nil || len(in.archives) == 0 {
		return s
	}
	key := in.key(name)
	for _, a := range in.archives {
		member, inside := strings.CutPrefix(key, strings.TrimSuffix(a.dir, "/")+"/")
		top, _, _ := strings.Cut(member, "/")
		if inside && (a.own || stem(top) == a.stem && path.Ext(top) != ".py" || OneOf(path.Base(member), "install install.sh setup.sh")) {
			return in.streamOf(a.traces)
		}
	}
	return nil
}
