package host

import (
	"errors"
	"path/filepath"
	"strings"
)

// Absolute starts a path at base, or at home after a ~. It does not clean
// it: ".." after a symlink is the resolver's business.
func Absolute(path, base, home string) (string, error) {
	switch {
	case path == "":
		return "", errors.New("the path is empty")
	case filepath.IsAbs(path):
		return path, nil
	case path != "~" && !strings.HasPrefix(path, "~/"):
		return base + "/" + path, nil
	case home == "":
		return "", errors.New("there is no home directory for ~; set HOME or write the whole path")
	}
	return home + path[1:], nil
}
