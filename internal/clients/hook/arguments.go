package hook

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lena-exec/internal/manifest"
	"lena-exec/rules"
)

// Clients gain tools and arguments with each release, and an MCP server may have
// any. So what is not known is searched for paths, and those are judged too.

const maxNesting = 32 // of a tool's arguments

// checkTool refuses a call whatever its arguments.
func (j judge) checkTool(tool builtin) error {
	// `Bash: {allow: false}` must not be passed over because Bash is judged as run_shell.
	entry, listed := j.Session.Policy.Tools[j.call.tool]
	hasOwnEntry := listed && entry.Run == nil && !isFileTool(j.call.tool)
	restricts := entry.Decision != rules.Allow || entry.Args != nil || entry.PerRun > 0
	if hasOwnEntry && restricts && !tool.goesByName() {
		return fmt.Errorf("the manifest restricts %s by that name, so it is off; "+
			"to allow some calls, restrict run_shell, read_file, write_file or http_get instead", j.call.tool)
	}
	if j.client == OpenCode {
		return j.checkOpenCodePrograms(tool)
	}
	return nil
}

func isFileTool(name string) bool { return name == manifest.ReadFile || name == manifest.WriteFile }

// goesByName is true of the tools that the manifest's entry of their own name judges.
func (b builtin) goesByName() bool {
	return b.kind == named || b.kind == upload || b.kind == bookkeeping
}

// withHiddenUses adds to the uses of a call those that its known arguments do not show.
func (j judge) withHiddenUses(tool builtin, uses []use) ([]use, error) {
	// Our own server judges its calls, and the file tools have judged their paths.
	judgedWhole := tool.kind == named && (len(uses) == 0 || isFileTool(uses[0].Tool))
	if judgedWhole || slices.ContainsFunc(uses, use.denied) {
		return uses, nil
	}
	var entry manifest.Tool
	listed := false
	if tool.goesByName() && len(uses) > 0 {
		entry, listed = j.Session.Policy.Tools[uses[0].Tool]
	}
	search := pathSearch{judge: j, unknown: tool.kind == named && !listed}
	search.writes = tool.kind == write || tool.kind == edit || (search.unknown && !onlyReads(j.call.tool))
	search.nested = tool.kind == named || tool.kind == upload
	for _, key := range slices.Sorted(maps.Keys(j.call.input)) {
		known := key != "" && (key == tool.target || key == tool.detail)
		if known || isConstrained(entry.Args[key]) {
			continue
		}
		if err := search.walk(key, j.call.input[key], 0); err != nil {
			return nil, err
		}
	}
	uses = append(uses, search.uses...)
	if j.client != Claude {
		return uses, nil
	}
	worktrees, err := j.claudeWorktreeUses()
	return append(uses, worktrees...), err
}

// isConstrained reports whether the manifest says itself what an argument may name.
func isConstrained(c manifest.Constraint) bool {
	asPath := c.Within != nil || c.DenyGlobs != nil
	return asPath || c.HasEquals || c.OneOf != nil || c.Pattern != ""
}

// pathSearch finds and judges the paths among a call's arguments.
type pathSearch struct {
	judge
	unknown bool // nothing is known of the tool, so an argument of any name may be a path
	writes  bool // the tool may change what it names
	nested  bool // look inside objects too
	paths   int
	uses    []use
}

func (s *pathSearch) walk(key string, raw json.RawMessage, depth int) error {
	if depth > maxNesting {
		return fmt.Errorf("the arguments are nested more than %d deep", maxNesting)
	}
	var (
		text   string
		items  []json.RawMessage
		object fields
	)
	switch {
	case json.Unmarshal(raw, &text) == nil:
		return s.consider(key, text)
	case json.Unmarshal(raw, &items) == nil:
		for _, item := range items {
			if err := s.walk(key, item, depth+1); err != nil {
				return err
			}
		}
	case s.nested && json.Unmarshal(raw, &object) == nil:
		for _, inner := range slices.Sorted(maps.Keys(object)) {
			if err := s.walk(inner, object[inner], depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *pathSearch) consider(key, text string) error {
	if !s.isPath(key, text) {
		return nil
	}
	if s.paths++; s.paths > maxFiles {
		return errTooManyFiles
	}
	paths, needs := []string{text}, []string{manifest.ReadFile}
	if (s.writes && !namesInput(key)) || namesOutput(key) {
		needs = append(needs, manifest.WriteFile)
		// The tool chooses the names in a directory, and .cursor/*.json is protected.
		if info, err := os.Stat(s.absolute(text)); namesDirectory(key) || (err == nil && info.IsDir()) {
			paths = append(paths, text+"/any.json")
		}
	}
	uses, err := s.pathUses(paths, needs...)
	// An allowed path needs no record beside the tool's own.
	s.uses = append(s.uses, slices.DeleteFunc(uses, func(u use) bool { return u.decision == rules.Allow })...)
	return err
}

// isPath takes text for a path if its key says so or, with an unknown tool, if
// it leads somewhere on this machine. /v1/users, as an API's path, does not.
func (s *pathSearch) isPath(key, text string) bool {
	text = strings.TrimFunc(text, isSpace)
	isProse := len(text) > maxPath || strings.Contains(text, "\n")
	if text == "" || (!namesPath(key) && (isProse || !s.unknown)) {
		return false
	}
	switch {
	case strings.HasPrefix(text, "file://") || strings.HasPrefix(text, "~/"):
		return true
	case filepath.IsAbs(text):
		top, _, _ := strings.Cut(filepath.Clean(text)[1:], "/")
		if top == "" {
			return namesPath(key)
		}
		return exists("/"+top) || (namesPath(key) && namesOutput(key))
	case namesPath(key):
		return !isProse || exists(filepath.Clean(s.absolute(text)))
	}
	path := s.absolute(text)
	return exists(path) || (strings.Contains(text, "/") && exists(filepath.Dir(path)))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
