// Package proc is the sandbox's process plumbing: reading /proc, the list of a
// workspace's supervisors, signals, and threads that give up their privileges.
package proc
