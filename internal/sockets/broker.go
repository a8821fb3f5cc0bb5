// Package sockets is the half of the broker that answers socket calls.
package sockets

import (
	"golang.org/x/sys/unix"

	"lena-exec/internal/egress"
	"lena-exec/seccomp"
)

// Host is what the rest of the supervisor does for this package.
type Host interface {
	// Deny logs a refusal and prints it unless quiet. It does not reply. For a
	// refusal of what a socket carries, c is the answered call that set it up.
	Deny(c *seccomp.Call, op, target, rule, what, hint string, quiet bool)
	Contacted(host string)
	// Locate opens path as the caller means it, with O_PATH, following symlinks.
	Locate(c *seccomp.Call, path string) (opathFD int, realPath string, err error)
	// CreateNode judges creating path, and runs create under the workspace's
	// lock with the caller's umask.
	CreateNode(c *seccomp.Call, path string, create func(dirFD int, name string) error) error
	// Interrupted is the error to fail with once a waiting caller has died or
	// has a signal to handle.
	Interrupted(c *seccomp.Call) error
	// StateDir is shared by the calls on this workspace, and closed to commands.
	StateDir() string
}

// Broker answers one sandbox's socket calls.
type Broker struct{ host Host }

// New returns a broker. It opens nothing until it is needed.
func New(_ egress.Spec, _ []string, host Host) *Broker { return &Broker{host} }

// Handle answers c, now or from another goroutine.
func (b *Broker) Handle(c *seccomp.Call) { c.Fail(unix.EACCES) }

// StandIn returns what a command reads in place of the file at realPath.
func (b *Broker) StandIn(string) ([]byte, bool) { return nil, false }

// Drain delivers what commands wrote before they ended.
func (b *Broker) Drain() {}

// Environment returns env as the command should see it.
func Environment(_ egress.Spec, env []string) []string { return env }
