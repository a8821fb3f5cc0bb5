// Package jobs lists the invocations of a workspace whose processes still run, and stops them.
//
// A supervisor that lasts keeps a file in the workspace's sealed state, and a lock on it. The
// kernel drops the lock however the supervisor ends, and names its holder, so no pid is stored.
package jobs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/internal/sandbox/proc"
)

const (
	// formatVersion is that of a job's file. A later release may add members, and must keep these.
	formatVersion = 1
	// StopSignal asks a supervisor to end all that its command started.
	StopSignal = unix.SIGUSR1
)

// Job is an invocation that has processes.
type Job struct {
	Version   int       `json:"version"`
	ID        string    `json:"id"`
	RunID     string    `json:"run_id"`
	Workspace string    `json:"workspace"`
	Command   string    `json:"command"` // redacted
	Started   time.Time `json:"started"`

	// List fills in the rest.
	Memory     int64     `json:"memory_bytes"`
	Processes  []Process `json:"processes"`
	supervisor int
	file       string
}

// Process is one of a job's. Its arguments are left out, since they may hold a credential.
type Process struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
}

func dirIn(state string) string { return state + "/jobs" }

// Announce lists the calling supervisor's job until it calls withdraw, or ends.
func Announce(state string, job Job) (withdraw func(), _ error) {
	job.Version = formatVersion
	text, err := json.Marshal(job)
	if err == nil {
		err = os.MkdirAll(dirIn(state), 0o700)
	}
	if err != nil {
		return nil, err
	}
	// It gets its name once it is locked, or List would take it for a dead supervisor's.
	name := dirIn(state) + "/" + job.ID
	file, err := os.OpenFile(name+".next", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = file.Write(text)
	err = cmp.Or(err, unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
	if err == nil {
		err = os.Rename(file.Name(), name+".json")
	}
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return func() { _ = errors.Join(os.Remove(name+".json"), file.Close()) }, nil
}

// holder returns the supervisor that has locked the file. Its pid is zero if it is in another PID namespace.
func holder(name string) (pid int, isHeld bool) {
	file, err := os.Open(name)
	if err != nil {
		return 0, false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	err = unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock)
	return max(int(lock.Pid), 0), err != nil || lock.Type != unix.F_UNLCK
}

// List returns the jobs in these workspaces' states, the oldest first.
func List(states ...string) []Job {
	var all []Job
	for _, state := range states {
		entries, _ := os.ReadDir(dirIn(state)) // no job has run there
		for _, entry := range entries {
			if job, isLive := read(filepath.Join(dirIn(state), entry.Name())); isLive {
				all = append(all, job)
			}
		}
	}
	findProcesses(all)
	// One that only waits for a nested call's job has nothing of its own.
	all = slices.DeleteFunc(all, func(job Job) bool { return job.supervisor != 0 && len(job.Processes) == 0 })
	slices.SortFunc(all, func(a, b Job) int { return a.Started.Compare(b.Started) })
	return all
}

func read(file string) (job Job, isLive bool) {
	if !strings.HasSuffix(file, ".json") {
		return job, false
	}
	text, _ := os.ReadFile(file)
	_ = json.Unmarshal(text, &job) // a job that cannot be described can still be stopped
	job.ID, job.file, job.Processes = strings.TrimSuffix(filepath.Base(file), ".json"), file, []Process{}
	if job.supervisor, isLive = holder(file); !isLive {
		_ = os.Remove(file) // its supervisor was killed
	}
	return job, isLive
}

// findProcesses gives each process to the nearest supervisor above it.
func findProcesses(all []Job) {
	children := map[int][]proc.Process{}
	proc.All(func(p proc.Process) { children[p.Parent] = append(children[p.Parent], p) })
	var adopt func(job *Job, parent int)
	adopt = func(job *Job, parent int) {
		for _, p := range children[parent] {
			if slices.ContainsFunc(all, func(other Job) bool { return other.supervisor == p.PID }) {
				continue
			}
			if isWitness := p.NoExitSignal && parent == job.supervisor; !p.Dead && !isWitness {
				job.Processes = append(job.Processes, Process{p.PID, strings.TrimSpace(proc.Read(p.PID, "comm"))})
				job.Memory += p.Resident
			}
			adopt(job, p.PID)
		}
	}
	for i := range all {
		if all[i].supervisor != 0 {
			adopt(&all[i], all[i].supervisor)
		}
	}
}

// AskToStop has the supervisor send SIGTERM to each process, and soon after SIGKILL.
func (j Job) AskToStop() error {
	if j.supervisor == 0 {
		return fmt.Errorf("%s runs in another container; stop it from there", j.ID)
	}
	// With a handle on the process first, the pid cannot pass to another between the check and the signal.
	supervisor, err := os.FindProcess(j.supervisor)
	if err != nil {
		return err
	}
	if pid, isHeld := holder(j.file); !isHeld || pid != j.supervisor {
		return nil
	}
	err = cmp.Or(supervisor.Signal(StopSignal), supervisor.Signal(unix.SIGCONT))
	if errors.Is(err, os.ErrProcessDone) {
		return nil
	}
	return err
}

// AwaitEnd returns once the job's last process has gone.
func (j Job) AwaitEnd() error {
	const patience = 10 * time.Second
	for began := time.Now(); time.Since(began) < patience; time.Sleep(5 * time.Millisecond) {
		if _, isHeld := holder(j.file); !isHeld {
			return nil
		}
	}
	return fmt.Errorf("%s has not ended after %v; a process may be waiting for a disk", j.ID, patience)
}
