package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"lena-exec/audit"
)

// trustVersion is the format that this release writes. testdata holds a sample of each.
const trustVersion = 1

// TrustedFile is a manifest as the operator saw it.
type TrustedFile struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// TrustStore holds the operator's yes to one workspace's own manifest, and to the files that it extends.
type TrustStore struct{ StateDir, Workspace string }

// storedTrust is the file's format.
type storedTrust struct {
	Version   int           `json:"version"`
	Workspace string        `json:"workspace"`
	Files     []TrustedFile `json:"files"`
}

// File is where the yes is kept.
func (s TrustStore) File() string {
	return filepath.Join(s.StateDir, "trust", digest(s.Workspace)+".json")
}

// Read returns the trusted files, the workspace's own first, or none.
func (s TrustStore) Read() ([]TrustedFile, error) {
	data, err := os.ReadFile(s.File())
	if err != nil && hasNoFile(err) {
		return nil, nil
	}
	var stored storedTrust
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if stored.Version > trustVersion {
		err = fmt.Errorf("it has format version %d, which needs a newer lena-exec", stored.Version)
	} else if err == nil && (stored.Version < 1 || len(stored.Files) == 0) {
		err = errors.New("it is damaged")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w; `lena-exec trust --remove` starts afresh", s.File(), err)
	}
	return stored.Files, nil
}

// Trust logs the yes, and then stores it in place of any earlier one.
func (s TrustStore) Trust(log *audit.Log, files []TrustedFile) error {
	data, err := json.MarshalIndent(storedTrust{trustVersion, s.Workspace, files}, "", "  ")
	if err != nil {
		return err
	}
	question := "trust"
	for _, file := range files {
		question += " " + file.Path + " (sha256 " + file.SHA256[:16] + ")"
	}
	return withLock(filepath.Dir(s.File()), func() error {
		if err := s.record(log, question, audit.Granted); err != nil {
			return err
		}
		return replace(s.File(), append(data, '\n'))
	})
}

// Remove takes the yes back, and reports whether there was one.
func (s TrustStore) Remove(log *audit.Log) (found bool, _ error) {
	if _, err := os.Lstat(s.File()); err != nil {
		return false, nil
	}
	if err := s.record(log, "trust the workspace's manifest", audit.Revoked); err != nil {
		return true, err
	}
	return true, os.Remove(s.File())
}

func (s TrustStore) record(log *audit.Log, question, answer string) error {
	err := log.Append(&audit.Record{
		Event: audit.EventApproval, ID: audit.NewID(), RunID: audit.NewID(), Workspace: s.Workspace,
		Op: "trust", Target: s.Workspace, Approval: &audit.Approval{Question: question, Answer: answer, Via: "trust"},
	})
	if err != nil {
		return fmt.Errorf("nothing was changed, because the log cannot be written: %w", err)
	}
	return nil
}

// Workspaces lists those that have grants or a trusted manifest.
func Workspaces(stateDir string) (roots []string) {
	for _, dir := range []string{filepath.Join(stateDir, "grants"), filepath.Join(stateDir, "trust")} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			var stored struct{ Workspace string }
			data, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
			if strings.HasSuffix(entry.Name(), ".json") && json.Unmarshal(data, &stored) == nil && stored.Workspace != "" {
				roots = append(roots, stored.Workspace)
			}
		}
	}
	return roots
}
