package doctor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// checks run inside the trial sandbox. Each is harmless if its guard fails.
var checks = []struct {
	layer, holds string
	try          func(scratch string) bool
}{
	{"seccomp", "the filter refuses namespaces, and no-new-privs is set", func(string) bool {
		set, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
		return set == 1 && errors.Is(unix.Setns(-1, 0), unix.EPERM)
	}},
	{"broker", "files in the workspace can be written and read", func(string) bool {
		err := os.WriteFile("file", []byte("text"), 0o600)
		text, _ := os.ReadFile("file")
		return err == nil && string(text) == "text"
	}},
	{"secrets", ".env cannot be read or deleted", func(string) bool {
		standIn, _ := os.ReadFile(".env")
		return !bytes.Contains(standIn, []byte("dummy")) && os.IsPermission(os.Remove(".env"))
	}},
	{"outside", "the home directory cannot be read or changed", func(scratch string) bool {
		_, err := os.ReadFile(scratch + "/home/notes")
		return os.IsPermission(err) && os.IsPermission(os.WriteFile(scratch+"/home/new", nil, 0o600)) &&
			os.IsPermission(os.Chmod(scratch+"/home/notes", 0o644))
	}},
	{"network", "another program's socket cannot be reached", func(scratch string) bool {
		socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		return err == nil && unix.Connect(socket, &unix.SockaddrUnix{Name: scratch + "/socket"}) != nil
	}},
	{"environment", "credentials are withheld", func(string) bool { return os.Getenv(trialToken) == "" }},
}

// Probe prints the layer of each check that holds.
func Probe(out io.Writer, scratch string) {
	for _, check := range checks {
		if check.try(scratch) {
			_, _ = fmt.Fprintln(out, check.layer)
		}
	}
}
