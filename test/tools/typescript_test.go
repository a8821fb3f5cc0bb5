package tools_test

import (
	"os/exec"
	"testing"

	"lena-exec/test/testbed"
)

// npmInstall fetches a package's dependencies with the caller's own npm settings.
func npmInstall(t *testing.T, dir string) {
	t.Helper()
	testbed.Need(t, "node", "npm")
	npm := exec.Command("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", "--prefer-offline")
	npm.Dir = dir
	if out, err := npm.CombinedOutput(); err != nil {
		testbed.Missing(t, "npm install: "+err.Error()+"\n"+string(out))
	}
}

func TestOfficialTypeScriptClient(t *testing.T) {
	bed := served(t, testbed.Self())
	dir := install(t, bed, "test/tools/testdata/typescript")
	npmInstall(t, dir)
	got := bed.Capture(bed.Command("node", dir+"/client.mjs"))
	if got.Status != 0 || got.Stdout != "version 1 passed\nversion 2 passed\n" {
		t.Fatalf("%+v", got)
	}
	if deployed := bed.Read("deployed"); deployed != "staging\nstaging\n" {
		t.Errorf("deployed %q", deployed)
	}
}
