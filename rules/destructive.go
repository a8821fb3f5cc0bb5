package rules

import (
	"path"
	"slices"
	"strings"

	"lena-exec/parse"
	"lena-exec/workspace"
)

// wipesFiles names the programs whose use of files destruction may refuse.
func wipesFiles(name string) bool { return parse.OneOf(name, "rm rimraf shred dd tee find rsync") }

func (h *hearing) destruction(use parse.FileUse) {
	switch file := use.Path(); {
	case use.Access == parse.Write && isBlockDevice(file):
		h.overwrites(use.Span, use.Name)
	case use.Access == parse.Remove && use.Recursive:
		if what := h.wiped(file, use.Pattern); what != "" {
			h.report(Destructive, use.Span, "the command would delete "+what,
				"name the files or directories that you mean, as in rm -rf build")
		}
	}
}

// wiped says what of worth goes when a clean path or glob is removed with all that is in it.
func (h *hearing) wiped(file string, pattern bool) string {
	if !parse.Known(file) {
		return ""
	}
	if !pattern {
		return h.precious(file)
	}
	dir, base := path.Split(file)
	if strings.Trim(base, "*?") == "" && strings.Contains(base, "*") {
		return h.wiped(path.Clean(dir), strings.ContainsAny(dir, "*?["))
	}
	if dir == h.home+"/" && base == ".*" {
		return "the home directory's settings and keys"
	}
	for _, known := range [...]string{h.root + "/.git", h.root, h.home, "/etc", "/usr"} {
		matches, _ := path.Match(strings.ReplaceAll(file, "[!", "[^"), known)
		// A glob does not match a leading dot unless it has one.
		if matches && (base[0] == '.' || path.Base(known)[0] != '.') {
			return h.precious(known)
		}
	}
	return ""
}

// precious describes a clean path whose loss cannot be undone.
func (h *hearing) precious(file string) string {
	switch {
	case !path.IsAbs(file):
	case file == "/":
		return "the whole file system"
	case file == h.home:
		return "the home directory"
	case file == h.root:
		return "the whole workspace"
	case file == h.root+"/.git" || file == h.root+"/.git/objects" || file == h.root+"/.git/refs":
		return "the repository's history"
	case parse.OneOf(file, systemDirectories):
		return "the system directory " + file
	case workspace.Within(h.root, file) && file != "/tmp", workspace.Within(h.home, file) && file != "/tmp":
		return shorten(file) + ", with the workspace or home directory in it"
	}
	return ""
}

func isBlockDevice(file string) bool {
	name, ok := strings.CutPrefix(file, "/dev/")
	kinds := [...]string{
		"sd",
		"hd",
		"vd",
		"xvd",
		"nvme",
		"mmcblk",
		"loop",
		"md",
		"dm-",
		"nbd",
		"disk",
		"rdisk",
		"mapper/",
		"block/",
		"root",
		"mtd",
		"vg",
	}
	return ok && slices.ContainsFunc(kinds[:], func(kind string) bool { return strings.HasPrefix(name, kind) })
}

func (h *hearing) overwrites(at parse.Span, device string) {
	h.report(Destructive, at, "the command would overwrite the block device "+shorten(device),
		"work on an image file instead")
}

func (h *hearing) diskTool(c *parse.Command) {
	has := func(words string) bool {
		return slices.ContainsFunc(c.Args, func(arg string) bool { return parse.OneOf(arg, words) })
	}
	a, writes := parse.Grammar{}.Parse(c.Args), true
	switch c.Name {
	case "wipefs":
		writes = a.Has("-a --all -o --offset") && !a.Has("-n --no-act")
	case "fdisk", "sfdisk", "cfdisk", "gdisk", "sgdisk":
		writes = !a.Has("-l --list -d --dump -p --print -s -J --json -F -V -i") ||
			a.Has("-Z -z --zap-all --delete -n") ||
			(c.Name == "sgdisk" && a.Has("-d"))
	case "parted":
		writes = has("mklabel mktable mkpart rm resizepart")
	case "cryptsetup":
		writes = has("luksFormat erase luksErase reencrypt")
	case "badblocks":
		writes = a.Has("-w")
	case "nvme":
		writes = has("format sanitize write write-zeroes")
	case "hdparm":
		writes = a.Has("--security-erase --security-erase-enhanced --write-sector")
	case "ddrescue":
		a.Operands = a.From(1)
	}
	for _, name := range a.Operands {
		if writes && isBlockDevice(parse.Resolve(c.Dir, name)) {
			h.overwrites(c.Span, name)
		}
	}
}
