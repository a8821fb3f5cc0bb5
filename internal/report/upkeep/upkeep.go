// Package upkeep shows what still runs in workspaces, and what is kept for them.
package upkeep

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"lena-exec/audit"
	"lena-exec/internal/sandbox/jobs"
	"lena-exec/workspace"
)

// Size spells a number of bytes for people.
func Size(bytes int64) string {
	size, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + " " + units[0]
}

// Name spells a workspace for people.
func Name(root, home string) string {
	if workspace.Within(root, home) {
		root = "~" + root[len(home):]
	}
	return audit.Printable(root)
}

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

// Jobs writes a table with a row for each job.
func Jobs(out io.Writer, all []jobs.Job, home string) error {
	const longestCommand = 80
	table := newTable(out)
	fmt.Fprintln(table, "ID\tWORKSPACE\tRUNNING\tMEMORY\tPROCESSES\tCOMMAND")
	for _, job := range all {
		command := []rune(audit.Printable(job.Command))
		if len(command) > longestCommand {
			command = append(command[:longestCommand], '…')
		}
		fmt.Fprintf(table, "%s\t%s\t%v\t%s\t%s\t%s\n", audit.Printable(job.ID), Name(job.Workspace, home),
			time.Since(job.Started).Round(time.Second), Size(job.Memory), processes(job), string(command))
	}
	return table.Flush()
}

func processes(job jobs.Job) string {
	const mostShown = 3
	var names []string
	for _, p := range job.Processes[:min(len(job.Processes), mostShown)] {
		names = append(names, fmt.Sprintf("%s[%d]", audit.Printable(p.Name), p.PID))
	}
	if more := len(job.Processes) - mostShown; more > 0 {
		names = append(names, fmt.Sprintf("+%d", more))
	} else if names == nil {
		return "(in another container)"
	}
	return strings.Join(names, " ")
}

// Row is what pruning did for one workspace.
type Row struct {
	Name        string
	Freed, Kept int64
	Notes       []string
}

// Pruned writes a table of rows, and their total.
func Pruned(out io.Writer, rows []Row, dryRun bool) error {
	slices.SortFunc(rows, func(a, b Row) int { return strings.Compare(a.Name, b.Name) })
	heading, verb := "FREED", "freed"
	if dryRun {
		heading, verb = "TO FREE", "would free"
	}
	var freed, kept int64
	table := newTable(out)
	fmt.Fprintf(table, "WORKSPACE\t%s\tKEPT\tNOTE\n", heading)
	for _, row := range rows {
		freed, kept = freed+row.Freed, kept+row.Kept
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", row.Name, Size(row.Freed), Size(row.Kept), strings.Join(row.Notes, "; "))
	}
	fmt.Fprintf(table, "%s %s, and %s is kept\n", verb, Size(freed), Size(kept))
	return table.Flush()
}
