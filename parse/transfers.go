package parse

import (
	"maps"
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
			Long: "exclude include exclude-from include-from files-from filter rsh chmod chown port link-dest " +
				"log-file rsync-path",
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
		startsPatterns := func(word string) bool { return OneOf(word, "-x --exclude -i --include -d") }
		if at := slices.IndexFunc(args, startsPatterns); at >= 0 {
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
	sources := a.Operands
	var target string
	switch {
	case a.Has("--help --dry-run"), c.Name == "install" && a.Has("-d --directory"), c.Name == "rsync" && a.Has("-n"):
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
	symbolic, recursive := a.Has("-s --symbolic"), a.Has("-r -R -a --recursive --archive")
	keeps, mirrors := a.Has("-n --no-clobber"), a.Has("--delete")
	for _, source := range sources {
		content := in.open(source)
		switch {
		case remote(source):
			content = in.streamOf(in.download(c))
			_, source, _ = strings.Cut(source, ":")
		case c.Name == "mv":
			in.use(c, FileUse{Name: source, Access: Remove, Recursive: target == "/dev/null"})
		case c.Name != "ln" || !symbolic:
			in.use(c, FileUse{Name: source, Access: Read, Recursive: recursive})
		}
		if remote(target) {
			continue
		}
		if content == nil {
			in.copyDownloadsUnder(source, target)
		}
		// With -n an existing file is left alone, and nothing is written.
		if !keeps {
			in.place(c, content, source, target)
		}
		// Mirroring an empty directory is a known way to wipe one.
		if mirrors && strings.HasSuffix(source, "/") && strings.Contains(path.Base(source), "empty") {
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
		in.copyInto(in.create(name, false), content, source)
	}
}

// copyDownloadsUnder follows the downloads in a directory that is copied or moved.
func (in *interpreter) copyDownloadsUnder(dir, target string) {
	if in.downloaded == "" {
		return
	}
	in.spendSteps(len(in.model.files))
	prefix, moved := in.key(dir)+"/", map[string]*stream{}
	for key, s := range in.model.files {
		if rest, ok := strings.CutPrefix(key, prefix); ok && s.traces != "" {
			moved[in.key(target+"/"+rest)], moved[in.key(target+"/"+path.Base(dir)+"/"+rest)] = s, s
		}
	}
	maps.Copy(in.model.files, moved)
}

func (in *interpreter) remove(c *Command) {
	a := Grammar{}.Parse(c.Args)
	if c.Name == "shred" {
		for _, name := range (Grammar{Short: "ns", Long: "iterations size random-source"}).Parse(c.Args).Operands {
			in.uses(c, Write, name)
			in.use(c, FileUse{Name: name, Access: Remove, Recursive: in.model.patterns[name]})
		}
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
