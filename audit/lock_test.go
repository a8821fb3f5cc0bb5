package audit

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestAnOverdueLockNamesItsHolderOnlyIfItIsKnown(t *testing.T) {
	self := int32(os.Getpid())
	for holder, want := range map[int32]string{
		self: "process " + strconv.Itoa(os.Getpid()) + " has held the lock for 10s",
		0:    "a process that cannot be seen from here has held the lock for 10s",
	} {
		if err := LockOverdue(holder, patience); err != nil {
			t.Errorf("holder %d, in time: %v", holder, err)
		}
		if err := LockOverdue(holder, patience+time.Second); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("holder %d: got %v, want %q", holder, err, want)
		}
	}
}
