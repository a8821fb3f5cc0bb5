package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lena-exec/audit"
	"lena-exec/workspace"
)

const (
	systemConfigDir = "/etc/lena-exec"
	maxExtends      = 8
)

var manifestNames = []string{"manifest.yaml", "manifest.yml", "tools.manifest.yaml"}

// Load finds the workspace and the manifest and returns the effective policy.
// It creates nothing, and on any doubt fails rather than use another policy.
func Load(o Options) (*Policy, error) {
	s, err := newSite(o)
	if err != nil {
		return nil, err
	}
	l := loader{site: s}
	all, err := l.settings()
	if err != nil {
		return nil, err
	}
	p, err := s.build(all)
	if err != nil {
		return nil, err
	}
	p.File = l.file
	s.fillPaths(p, append(l.read, s.configDirs()...))
	return p, nil
}

// AuditConfig says where the log is. Unlike Load it needs no workspace, and
// no variables other than those in the manifest's audit keys.
func AuditConfig(o Options) (audit.Config, error) {
	s, err := newSite(o)
	if err != nil && o.Workspace != "" {
		return audit.Config{}, err
	}
	l := loader{site: s, only: "audit"}
	all := s.flagSettings()
	if o.AuditLog == "" {
		if all, err = l.settings(); err != nil {
			return audit.Config{}, err
		}
	}
	b := builder{site: s, Policy: &Policy{}}
	for _, setting := range all {
		if setting.Key[0] == "audit" {
			b.apply(setting)
		}
	}
	b.finishAudit()
	return b.Audit, b.err
}

// loader gathers the settings of a manifest and of those that it extends.
type loader struct {
	*site
	only  string   // if set, the one top-level key that is wanted
	file  string   // the real path of the first manifest
	basis string   // the profile that the manifests extend
	read  []string // every manifest read, as it was named
}

func (l *loader) settings() (all settings, err error) {
	file := ""
	if l.Manifest != "" {
		file, err = l.flagPath("--manifest", l.Manifest)
	} else if l.Profile == "" {
		file, err = l.lookUp()
	}
	switch {
	case err != nil:
	case file == "":
		all, err = l.profile(cmp.Or(l.Profile, defaultProfile))
	default:
		// A pipe has no real path, and /dev/fd/63 at least stays the same from call to call.
		if l.file = file; l.resolve(file).exists {
			l.file = l.resolve(file).path
		}
		all, err = l.manifest(file)
	}
	if err == nil && file != "" && l.Profile != "" && l.Profile != l.basis {
		err = fmt.Errorf(
			"%s does not extend the profile %s; drop --manifest (LENA_MANIFEST) or --profile (LENA_PROFILE)",
			l.Manifest,
			excerpt(l.Profile),
		)
	}
	return all.under(l.flagSettings()), err
}

func (s *site) configDirs() []string {
	return []string{s.xdg("XDG_CONFIG_HOME", ".config"), systemConfigDir}
}

// lookUp returns the user's manifest, else the machine's, else "".
func (l *loader) lookUp() (string, error) {
	for _, dir := range l.configDirs() {
		if !l.look(l.resolve(filepath.Dir(dir)).path + "/lena-exec").exists {
			continue
		}
		var found []string
		for _, name := range manifestNames {
			// One that is there but cannot be read must fail, not be passed over.
			if _, err := os.Lstat(dir + "/" + name); !errors.Is(err, fs.ErrNotExist) || !l.resolve(dir).exists {
				found = append(found, dir+"/"+name)
				if err != nil {
					return found[0], nil
				}
			}
		}
		switch {
		case len(found) == 0:
			continue
		case len(found) > 1:
			return "", fmt.Errorf("there are two manifests, %s and %s; remove one", found[0], found[1])
		}
		file := l.resolve(found[0])
		inside := func(path string) bool { return workspace.Within(path, l.root) }
		if l.only == "" && !l.holdsHome(l.root) && slices.ContainsFunc(append(file.links, file.path), inside) {
			return "", fmt.Errorf(
				"the manifest %s lies inside the workspace, whose files must not choose their own policy; if you trust it, name it with --manifest",
				found[0],
			)
		}
		return found[0], nil
	}
	return "", nil
}

func unknownProfile(name string) error {
	advice := "use " + oneOf(ProfileNames())
	if near := nearest(name, ProfileNames()); near != "" {
		advice = "did you mean " + strconv.Quote(near) + "?"
	}
	return fmt.Errorf("unknown profile %s; %s", excerpt(name), advice)
}

func (l *loader) profile(name string) (settings, error) {
	own := flattenedProfile(name)
	if own == nil {
		return nil, unknownProfile(name)
	}
	return l.extend(own, "")
}

func (l *loader) manifest(file string) (settings, error) {
	found := l.resolve(file).path
	if len(l.read) == maxExtends ||
		slices.ContainsFunc(l.read, func(earlier string) bool { return l.resolve(earlier).path == found }) {
		return nil, fmt.Errorf("%s extends itself, or is more than %d files deep; remove an extends", file, maxExtends)
	}
	l.read = append(l.read, file)
	data, err := readFile(file)
	if err != nil {
		return nil, err
	}
	own, err := parse(file, data)
	if err != nil {
		return nil, err
	}
	// A manifest that lists tools or sets a default is whole as it stands. Any
	// other only adjusts the policy that would have applied without it.
	if own.find("extends") == nil {
		stated := own.find("default")
		listsTools := slices.ContainsFunc(own, func(s Setting) bool { return s.Key[0] == "tools" })
		if (stated != nil && stated.text() == "allow") || (stated == nil && (!listsTools || l.Profile != "")) {
			own = append(own, says("implied", "extends", cmp.Or(l.Profile, defaultProfile)))
		}
	}
	if own.find("agent") == nil {
		own = append(own, says("implied", "agent", strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))))
	}
	return l.extend(own, filepath.Dir(found))
}

func readFile(file string) ([]byte, error) {
	f, err := os.Open(file)
	var data []byte
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(f, maxFileSize+1))
		_ = f.Close()
	}
	if err != nil {
		return nil, fmt.Errorf(
			"cannot read the manifest %s: %w; name a readable file, or use --profile",
			file,
			errors.Unwrap(err),
		)
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than the 1 MiB that a manifest may be; is it the right file?", file)
	}
	return data, nil
}

// extend replaces the variables in a manifest that lies in dir, and lays it over its base.
func (l *loader) extend(own settings, dir string) (settings, error) {
	if l.only != "" {
		own = slices.DeleteFunc(own, func(s Setting) bool { return s.Key[0] != l.only && s.Key[0] != "extends" })
	}
	if err := l.expand(own, dir); err != nil {
		return nil, err
	}
	extends := own.find("extends")
	if extends == nil {
		return own, nil
	}
	base, err := l.base(extends.text(), dir)
	if err != nil && !errors.As(err, new(*faultAt)) {
		err = extends.Origin.fault("extends: ", err.Error())
	}
	if err != nil {
		return nil, err
	}
	if dir == "" {
		own = slices.DeleteFunc(own, func(s Setting) bool { return s.Key[0] == "extends" })
	}
	return base.under(own), nil
}

func (l *loader) base(name, dir string) (settings, error) {
	if !strings.ContainsAny(name, "/.") {
		l.basis = cmp.Or(l.basis, name)
		return l.profile(name)
	}
	file, err := absolute(name, dir, l.home)
	if err != nil {
		return nil, err
	}
	return l.manifest(file)
}

// flagSettings are the flags as the last layer of the manifest.
func (s *site) flagSettings() settings {
	var flags settings
	add := func(flag, key string, values ...string) {
		if len(values) > 0 {
			flags = append(flags, says(flag, key, values...))
		}
	}
	add("--allow-host", "network.allow", s.AllowHost...)
	add("--allow-env", "env.allow", s.AllowEnv...)
	add("--allow-read", "read", s.AllowRead...)
	add("--allow-write", "write", s.AllowWrite...)
	if s.AuditLog != "" {
		add("--audit-log", "audit.path", s.AuditLog)
	}
	if s.Timeout != 0 {
		add("--timeout", "limits.time", s.Timeout.String())
	}
	return flags
}
