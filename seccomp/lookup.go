package seccomp

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

//go:generate env CGO_ENABLED=1 go run -tags generate ./generate

// compiled is what the generator makes for one architecture.
type compiled struct {
	program string   // classic BPF, as the kernel takes it
	names   []string // by syscall number
}

func compiledFor(arch string) *compiled {
	if arch == "arm64" {
		return &compiledArm64
	}
	return &compiledAmd64
}

// Name returns the name of a system call, or its number if it has none.
func Name(nr int) string {
	if names := compiledFor(runtime.GOARCH).names; nr >= 0 && nr < len(names) && names[nr] != "" {
		return names[nr]
	}
	return strconv.Itoa(nr)
}

var nativeTable = sync.OnceValue(func() []Row {
	return Table(Architectures[slices.IndexFunc(Architectures, func(a Arch) bool { return a.Name == runtime.GOARCH })])
})

// rowsByName caches the few rows of each call that a command has made.
var rowsByName sync.Map

// Lookup returns the row that decides a call.
func Lookup(name string, args [6]uint64) Row {
	rows, cached := rowsByName.Load(name)
	if !cached {
		named := rowsNaming(nativeTable(), name)
		if rows = named; len(named) > 0 {
			rowsByName.Store(name, named)
		}
	}
	return firstMatch(rows.([]Row), args)
}

func rowsNaming(table []Row, name string) (rows []Row) {
	for _, row := range table {
		if strings.Contains(row.Names, name) && slices.Contains(strings.Fields(row.Names), name) {
			rows = append(rows, row)
		}
	}
	return rows
}

func firstMatch(rows []Row, args [6]uint64) Row {
	for _, row := range rows {
		if row.Matches(args) {
			return row
		}
	}
	return refuse(syscall.ENOSYS, "", "unknown")
}
