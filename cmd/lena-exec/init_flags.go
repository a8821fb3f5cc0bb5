package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"lena-exec/audit"
	"lena-exec/internal/clients/wiring"
	"lena-exec/internal/manifest"
	"lena-exec/parse"
)

// keepEarlierFlags adds what the last init stored for this workspace to the flags
// of this one, and loads the policy. A list adds up, and a new single value wins.
func (a *app) keepEarlierFlags(account wiring.Account) error {
	store, _, err := manifest.GrantStore(a.operator.Options)
	if err != nil {
		return err
	}
	earlier, err := wiring.EarlierFlags(account, store.Workspace)
	if err != nil {
		return err
	}
	keptAny := false
	for pair := range slices.Chunk(earlier, 2) {
		flag := a.flags.Lookup(strings.TrimPrefix(pair[0], "--"))
		if flag == nil || len(pair) < 2 || flag.Name == "workspace" {
			continue
		}
		if _, isList := flag.Value.(pflag.SliceValue); isList || flag.Value.String() == flag.DefValue {
			if err := flag.Value.Set(pair[1]); err != nil {
				return err
			}
			keptAny = true
		}
	}
	if _, err = a.session(); err != nil && keptAny {
		return fmt.Errorf("%w (an earlier init stored %s; --reset drops those)", err, parse.Quote(earlier...))
	}
	return err
}

// showStoredFlags needs the policy to have loaded.
func (a *app) showStoredFlags(out io.Writer) {
	if flags := policyFlags(a.operator, a.open.Cwd); len(flags) > 0 {
		fmt.Fprintln(out, "flags for this workspace (--reset drops earlier ones):", audit.Printable(parse.Quote(flags...)))
	}
}

func hasFlag(argv []string, name, value string) bool {
	for i := 1; i < len(argv); i++ {
		if argv[i-1] == name && argv[i] == value {
			return true
		}
	}
	return false
}
