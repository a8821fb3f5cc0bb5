package supervisor

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/internal/sandbox"
	"lena-exec/internal/sandbox/proc"
	"lena-exec/rules"
)

// stop is why the supervisor ends a command.
type stop struct {
	reason  string
	message string // for stderr, once the command has gone
	status  int    // in place of the command's own
	grace   bool   // let programs remove their lock files first
	// groupWarned says that the processes in the caller's group have had their signal already.
	groupWarned bool
}

const gracePeriod = 500 * time.Millisecond

// end kills every descendant, and goes on doing so until this process exits.
// Those that serve nested calls are spared: they end by themselves, with a record.
func (s *supervisor) end(why stop) {
	if s.registry == nil || !s.stopped.CompareAndSwap(nil, &why) {
		return
	}
	go func() {
		if why.grace {
			s.signalAll(unix.SIGTERM, s.warned(why))
			time.Sleep(gracePeriod)
		}
		for {
			s.stopAll()
			s.signalAll(unix.SIGKILL, map[int]bool{})
			time.Sleep(time.Millisecond)
		}
	}()
}

func (s *supervisor) warned(why stop) map[int]bool {
	warned := map[int]bool{}
	if why.groupWarned {
		proc.Descendants(func(p proc.Process) { warned[p.PID] = p.Group == s.job.Group })
	}
	return warned
}

// stopAll freezes the tree before it is killed. A kill makes room for a fork
// storm's next child, and lets the survivors act on their neighbours' deaths. A stop does neither.
func (s *supervisor) stopAll() {
	const maxRounds = 50
	stopped := map[int]bool{}
	for range maxRounds {
		if !s.signalAll(unix.SIGSTOP, stopped) {
			return
		}
	}
}

// signalAll signals the descendants that are not yet in done, and reports whether there were any.
func (s *supervisor) signalAll(signal unix.Signal, done map[int]bool) (found bool) {
	proc.Descendants(func(p proc.Process) {
		if !done[p.PID] && !s.registry.IsLenaExec(p.PID) {
			_ = unix.Kill(p.PID, signal)
			done[p.PID], found = true, true
		}
	})
	return found
}

// setLimits has the kernel bound each single process, beginning with the command's first.
func (s *supervisor) setLimits(pid int) error {
	limits := &s.job.Limits
	var cpuSeconds int64
	if limits.CPU > 0 {
		cpuSeconds = int64(limits.CPU/time.Second) + 2 // a backstop: enforceLimits acts first, and says why
	}
	return cmp.Or(
		lowerLimit(pid, unix.RLIMIT_CPU, cpuSeconds),
		lowerLimit(pid, unix.RLIMIT_NPROC, taskLimit(limits.Processes)),
		lowerLimit(pid, unix.RLIMIT_DATA, limits.Memory),
		lowerLimit(pid, unix.RLIMIT_FSIZE, limits.FileSize),
	)
}

// taskLimit returns the command's RLIMIT_NPROC, or zero for none. That counts
// the threads of the whole account and does not bind root, so it is only a backstop.
func taskLimit(processes int) (tasks int64) {
	const reserve, threadsPerProcess = 64, 16
	var inherited unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &inherited) == nil && inherited.Cur < math.MaxInt64 {
		// A fork storm must leave room for the threads that end it: Go dies without them.
		tasks = int64(inherited.Cur - min(reserve, inherited.Cur/4))
	}
	var system unix.Sysinfo_t
	if processes > 0 && unix.Sysinfo(&system) == nil {
		tasks = min(cmp.Or(tasks, math.MaxInt64), int64(system.Procs)+threadsPerProcess*int64(processes))
	}
	return tasks
}

// lowerLimit lowers a process's soft and hard limit to value, unless that is zero.
func lowerLimit(pid, resource int, value int64) error {
	if value == 0 {
		return nil
	}
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, resource, nil, &limit); err != nil {
		return err
	}
	limit.Cur, limit.Max = min(limit.Cur, uint64(value)), min(limit.Max, uint64(value))
	return unix.Prlimit(pid, resource, &limit, nil)
}

// enforceLimits bounds the tree as a whole, also after the call has returned.
// Without a cgroup that takes sampling, so a short burst can pass.
func (s *supervisor) enforceLimits() {
	limits := &s.job.Limits
	if limits.Time > 0 {
		time.AfterFunc(limits.Time, s.endForTimeout)
	}
	for limits.CPU > 0 || limits.Memory > 0 || limits.Processes > 0 {
		began := time.Now()
		if name, bound := s.exceeded(); name != "" {
			s.endForLimit(name, bound)
			return
		}
		// Sample less often where a sample takes long.
		time.Sleep(min(max(20*time.Millisecond, 5*time.Since(began)), 250*time.Millisecond))
	}
}

func (s *supervisor) endForTimeout() {
	const remedy = "run less at once, or ask the operator for a longer --timeout"
	message := sandbox.Failure(fmt.Sprintf("timed out after %v; %s", s.job.Limits.Time, remedy))
	s.end(stop{reason: audit.StoppedTimeout, message: message, status: sandbox.StatusTimeout, grace: true})
}

func (s *supervisor) endForLimit(name, bound string) {
	refusal := rules.Finding{
		Decision: rules.Deny, Rule: rules.Limit, Op: "limit", Target: name,
		What: "the command passed its limit of " + bound + ", and was ended",
		Hint: "do less at once, or ask the operator to raise limits." + name,
	}
	s.reporter.record(refusal)
	s.end(stop{reason: audit.StoppedLimit, message: refusal.Message()})
}

// exceeded returns the name and size of a limit that the tree has passed, or "".
func (s *supervisor) exceeded() (name, bound string) {
	var reaped unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &reaped)
	cpu := time.Duration(reaped.Utime.Nano() + reaped.Stime.Nano())
	memory, processes := int64(0), 0
	proc.Descendants(func(p proc.Process) {
		if int64(p.PID) == s.witness.Load() {
			return
		}
		cpu += p.CPU
		memory += p.Resident
		processes++
	})
	switch limits := &s.job.Limits; {
	case limits.Processes > 0 && processes > limits.Processes:
		return "processes", fmt.Sprintf("%d processes", limits.Processes)
	case limits.Memory > 0 && memory > limits.Memory:
		return "memory", fmt.Sprintf("%d MiB of memory", limits.Memory>>20)
	case limits.CPU > 0 && cpu > limits.CPU:
		return "cpu", fmt.Sprintf("%v of CPU time", limits.CPU)
	}
	return "", ""
}
