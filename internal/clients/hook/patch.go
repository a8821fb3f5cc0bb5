package hook

import (
	"errors"
	"slices"
	"strings"

	"lena-exec/internal/manifest"
)

// patchFiles are the files that an apply_patch text names.
type patchFiles struct {
	created, changed, removed []string
	added                     []string // the lines that they gain
}

const (
	patchAdd    = "*** Add File"
	patchUpdate = "*** Update File"
	patchDelete = "*** Delete File"
	patchMove   = "*** Move to"
)

func patchHeader(line string) (header, path string, isHeader bool) {
	header, path, _ = strings.Cut(strings.TrimFunc(line, isSpace), ":")
	isHeader = slices.Contains([]string{patchAdd, patchUpdate, patchDelete, patchMove}, header)
	return header, strings.TrimPrefix(path, " "), isHeader
}

// parsePatch takes whatever looks like a header for one, wherever it stands,
// so that it finds no fewer files than a client does.
func parsePatch(text string) (files patchFiles) {
	for line := range strings.Lines(text) {
		if added, ok := strings.CutPrefix(line, "+"); ok {
			files.added = append(files.added, added)
			continue
		}
		switch header, path, _ := patchHeader(line); header {
		case patchAdd:
			files.created = append(files.created, path)
		case patchUpdate:
			files.changed = append(files.changed, path)
		case patchDelete:
			files.changed, files.removed = append(files.changed, path), append(files.removed, path)
		case patchMove:
			files.created = append(files.created, path)
			if n := len(files.changed); n > 0 {
				files.removed = append(files.removed, files.changed[n-1])
			}
		}
	}
	return files
}

func (j judge) patchUses(tool builtin) ([]use, error) {
	text, err := j.call.input.required(tool.target)
	if err != nil {
		return nil, err
	}
	files := parsePatch(text)
	if len(files.created)+len(files.changed) == 0 {
		return nil, errors.New("the patch names no file")
	}
	if len(files.created)+len(files.changed) > maxFiles {
		return nil, errTooManyFiles
	}
	edits, err := j.patchEdits(text)
	if err != nil {
		return nil, err
	}
	j.editsListed = true
	created, createdErr := j.pathUses(files.created, manifest.WriteFile)
	changed, changedErr := j.pathUses(files.changed, manifest.WriteFile, manifest.ReadFile)
	if err := errors.Join(createdErr, changedErr); err != nil {
		return nil, err
	}
	uses := append(changed, created...)
	uses[0].Client.Edits = edits
	uses[0] = j.withContent(uses[0], strings.Join(files.added, ""))
	for _, untrustedPath := range files.removed {
		paths, err := j.readings(untrustedPath)
		if err != nil {
			return nil, err
		}
		// Removing acts on a symlink itself, not on what it points to.
		for _, path := range paths {
			request := j.request(manifest.WriteFile, map[string]string{"path": path})
			request.Client.Removes = true
			if removal := j.judged(request); removal.denied() {
				return append(uses, removal), nil
			}
		}
	}
	return uses, nil
}
