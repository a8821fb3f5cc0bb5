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
			s.signalAll(unix.SIGTERM, map[int]bool{})
			time.Sleep(gracePeriod)
		}
		for {
			// A kill makes room for a fork storm's next child. A stop does not.
			const maxRounds = 50
			stopped := map[int]bool{}
			for round := 0; round < maxRounds && s.signalAll(unix.SIGSTOP, stopped); round++ {
			}
			s.signalAll(unix.SIGKILL, map[int]bool{})
			time.Sleep(time.Millisecond)
		}
	}()
}

// signalAll signals the descendants that are not yet in done, and reports whether there were any.
func (s *supervisor) signalAll(signal unix.Signal, done map[int]bool) (found bool) {
	proc.Descendants(func(p proc.Process) {
		if !done[p.PID] && !s.registry.IsGuard(p.PID) {
			_ = unix.Kill(p.PID, signal)
			done[p.PID], found = true, true
		}
	})
	return found
}

// setLimits has the kernel bound each single process.
func (s *supervisor) setLimits(pid int) error {
	limits := &s.job.Limits
	var seconds, tasks int64
	if limits.CPU > 0 {
		seconds = int64(limits.CPU/time.Second) + 2 // a backstop: enforceLimits acts first, and says why
	}
	if inherited := (unix.Rlimit{}); unix.Getrlimit(unix.RLIMIT_NPROC, &inherited) == nil &&
		inherited.Cur < math.MaxInt64 {
		// A fork storm must leave room for the threads that end it: Go dies without them.
		tasks = int64(inherited.Cur - min(64, inherited.Cur/4))
	}
	if info := (unix.Sysinfo_t{}); limits.Processes > 0 && unix.Sysinfo(&info) == nil {
		// Another backstop. It counts the whole account's threads, and does not bind root.
		tasks = min(cmp.Or(tasks, math.MaxInt64), int64(info.Procs)+16*int64(limits.Processes))
	}
	for resource, value := range map[int]int64{unix.RLIMIT_CPU: seconds, unix.RLIMIT_NPROC: tasks, unix.RLIMIT_DATA: limits.Memory, unix.RLIMIT_FSIZE: limits.FileSize} {
		if value == 0 {
			continue
		}
		var limit unix.Rlimit
		err := unix.Prlimit(pid, resource, nil, &limit)
		if err == nil {
			err = unix.Prlimit(
				pid,
				resource,
				&unix.Rlimit{Cur: min(limit.Cur, uint64(value)), Max: min(limit.Max, uint64(value))},
				nil,
			)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// enforceLimits bounds the tree as a whole, also after the call has returned.
// Without a cgroup that takes sampling, so a short burst can pass.
func (s *supervisor) enforceLimits() {
	limits := &s.job.Limits
	if limits.Time > 0 {
		time.AfterFunc(limits.Time, func() {
			s.end(stop{
				reason: audit.StoppedTimeout,
				status: sandbox.StatusTimeout,
				grace:  true,
				message: sandbox.Failure(
					fmt.Sprintf("timed out after %v; run less at once, or ask the operator for a longer --timeout", limits.Time),
				),
			})
		})
	}
	for limits.CPU > 0 || limits.Memory > 0 || limits.Processes > 0 {
		began := time.Now()
		if name, bound := s.exceeded(); name != "" {
			what := "the command passed its limit of " + bound + ", and was ended"
			s.reporter.record(rules.Finding{Decision: rules.Deny, Rule: rules.Limit, Op: "limit", Target: name, What: what})
			s.end(
				stop{
					reason:  audit.StoppedLimit,
					message: sandbox.Refusal(what, rules.Limit, "do less at once, or ask the operator to raise limits."+name),
				},
			)
			return
		}
		time.Sleep(min(max(20*time.Millisecond, 5*time.Since(began)), 250*time.Millisecond))
	}
}

func (s *supervisor) exceeded() (name, bound string) {
	var reaped unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &reaped)
	cpu, memory, processes := time.Duration(reaped.Utime.Nano()+reaped.Stime.Nano()), int64(0), 0
	proc.Descendants(func(p proc.Process) { cpu, memory, processes = cpu+p.CPU, memory+p.Resident, processes+1 })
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
