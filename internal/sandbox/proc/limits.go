package proc

import "time"

// Limits bound a command's whole process tree. Zero is no limit.
type Limits struct {
	Time, CPU        time.Duration
	Memory, FileSize int64
	Processes        int
}
