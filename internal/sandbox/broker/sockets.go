package broker

import (
	"golang.org/x/sys/unix"

	"lena-exec/rules"
	"lena-exec/seccomp"
	"lena-exec/workspace"
)

// socketHost lends the file half of the broker to the socket half.
type socketHost struct{ broker *Broker }

func (h socketHost) request(c *seccomp.Call) *request { return &request{Call: c, broker: h.broker} }

func (h socketHost) Deny(c *seccomp.Call, refusal rules.Finding) {
	r := h.request(c)
	r.refuse(refusal)
	r.tell()
}

func (h socketHost) Contacted(host string)             { h.broker.Tally.Contacted(host) }
func (h socketHost) Interrupted(c *seccomp.Call) error { return interrupted(c) }
func (h socketHost) StateDir() string                  { return h.broker.StateDir }

func (h socketHost) Locate(c *seccomp.Call, path string) (int, string, error) {
	r := h.request(c)
	defer r.tell()
	e, err := r.locateName(here, path, workspace.Follow)
	if err != nil {
		return -1, "", err
	}
	fd := e.FD
	e.FD = -1
	e.Close()
	return fd, e.Path, nil
}

func (h socketHost) CreateNode(c *seccomp.Call, path string, create func(dirFD int, name string) error) error {
	r := h.request(c)
	defer r.tell()
	return r.lockedName(here, path, 0, func(e *workspace.Entry) error {
		if e.Exists() {
			return unix.EADDRINUSE
		}
		return r.makeNew(&Change{Kind: BindSocket, Entry: e, mode: 0o777 &^ r.umask(), bind: create}, unix.S_IFSOCK)
	})
}
