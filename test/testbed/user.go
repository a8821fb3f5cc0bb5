package testbed

import (
	"os"
	"syscall"
	"testing"
)

// User is an account that commands run as.
type User struct {
	Name     string // "root" or "user", which names the subtest
	UID, GID int
}

// Self is the account that runs the tests.
func Self() User {
	if os.Getuid() == 0 {
		return User{Name: "root"}
	}
	return User{Name: "user", UID: os.Getuid(), GID: os.Getgid()}
}

// Ordinary is an account without privileges: nobody, if the tests run as root.
func Ordinary() User {
	const nobody = 65534
	if os.Getuid() == 0 {
		return User{Name: "user", UID: nobody, GID: nobody}
	}
	return Self()
}

// Users lists root, if the tests run as root, and an ordinary user.
func Users() []User {
	if os.Getuid() == 0 {
		return []User{Self(), Ordinary()}
	}
	return []User{Self()}
}

// Each runs a subtest with a new bed for each of Users.
func Each(t *testing.T, test func(t *testing.T, bed *Bed)) {
	t.Helper()
	for _, user := range Users() {
		t.Run(user.Name, func(t *testing.T) { test(t, New(t, user)) })
	}
}

// credential is nil if a child needs no change of account.
func (u User) credential() *syscall.Credential {
	if u.UID == os.Getuid() {
		return nil
	}
	return &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.GID)}
}
