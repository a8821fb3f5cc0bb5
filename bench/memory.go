package main

import (
	"fmt"
	"os"
)

// opener opens as many files as each line of its input says, then names its
// parent, which is the supervisor. Every tenth open is for writing.
const opener = `
import glob, os, sys
names = glob.glob("*/*.*")
for line in sys.stdin:
    for i in range(int(line)):
        os.close(os.open(names[i % len(names)], os.O_RDONLY) if i % 10 else os.open("build/scratch", os.O_WRONLY | os.O_CREAT))
    print(os.getppid(), flush=True)
`

func memory(l *lab) ([]line, error) {
	var readings []float64
	err := l.converse(func(d dialogue) error {
		for _, opens := range []int{100_000, 900_000} {
			var supervisor int
			fmt.Fprintln(d.input, opens)
			if _, err := fmt.Fscanln(d.output, &supervisor); err != nil {
				return err
			}
			mebibytes, err := resident(d.cmd.Process.Pid, supervisor)
			if err != nil {
				return err
			}
			readings = append(readings, mebibytes)
		}
		return nil
	}, "--", "python3", "-c", opener)
	if err != nil {
		return nil, err
	}
	return []line{
		{against: "the limit", ours: readings[1], theirs: 20, unit: "MiB", target: 1},
		{against: "itself after 100,000", ours: readings[1], theirs: readings[0], unit: "MiB", target: 1.05},
	}, nil
}

// resident adds up resident sets, so pages that the processes share count twice.
func resident(pids ...int) (mebibytes float64, _ error) {
	for _, pid := range pids {
		sizes, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		if err != nil {
			return 0, err
		}
		var mapped, pages int
		if _, err := fmt.Sscan(string(sizes), &mapped, &pages); err != nil {
			return 0, err
		}
		mebibytes += float64(pages*os.Getpagesize()) / (1 << 20)
	}
	return mebibytes, nil
}
