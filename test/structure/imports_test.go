// Package structure holds the rules about the source tree that no linter checks.
package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

// layers lists the product's folders from the bottom up. A folder may import
// only itself and folders of earlier rows.
var layers = [][]string{
	{"parse", "seccomp", "audit"},
	{"workspace"},
	{"rules"},
	{"internal/egress", "internal/host"},
	{"internal/gate", "internal/undo"},
	{"internal/sandbox"},
	{"internal/manifest"},
	{"internal/pipeline"},
	{"internal/tools"},
	{"internal/clients"},
	{"internal/report"},
	{"cmd"},
}

func layerOf(file string) (folder string, row int) {
	for row, folders := range layers {
		for _, folder := range folders {
			if strings.HasPrefix(file+"/", folder+"/") {
				return folder, row
			}
		}
	}
	return "", -1
}

func TestImportsGoOneWay(t *testing.T) {
	eachProductFile(t, func(name string, file *ast.File, _ *token.FileSet) {
		own, ownRow := layerOf(name)
		if own == "" {
			t.Errorf("%s is in no layer: put it in one of the folders, or add a row", name)
		}
		for _, imported := range file.Imports {
			target, isOurs := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), "lena-exec/")
			folder, row := layerOf(target)
			isBelow := row >= 0 && row < ownRow
			if isOurs && folder != own && !isBelow {
				t.Errorf("%s imports %s, which is not below it", name, target)
			}
		}
	})
}

// Whatever a package does on being imported, every program that imports it does too.
func TestNoPackageActsOnImport(t *testing.T) {
	eachProductFile(t, func(name string, file *ast.File, _ *token.FileSet) {
		for _, declaration := range file.Decls {
			function, isFunction := declaration.(*ast.FuncDecl)
			if isFunction && function.Name.Name == "init" && !strings.HasPrefix(name, "cmd/") {
				t.Errorf("%s has an init function", name)
			}
		}
	})
}

// eachProductFile visits the code that goes into the binary.
func eachProductFile(t *testing.T, visit func(name string, file *ast.File, positions *token.FileSet)) {
	t.Chdir(testbed.Repository(t))
	positions, visited := token.NewFileSet(), 0
	err := filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isHidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (isHidden || slices.Contains([]string{"test", "bench", "testdata", "examples"}, entry.Name())) {
			return fs.SkipDir
		}
		if path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)
		if err == nil {
			visited++
			visit(name, file, positions)
		}
		return err
	})
	if err != nil || visited == 0 {
		t.Fatalf("read %d files: %v", visited, err)
	}
}
