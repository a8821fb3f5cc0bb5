package manifest

import "slices"

// kind is the type of a key's value.
type kind uint8

const (
	section    kind = iota // fixed keys
	collection             // keys that the user names, each holding an entry
	text
	choice
	boolean
	permission // true, false or ask
	count
	size
	duration
	path
	glob
	pattern
	hostEntry
	variable // the name of an environment variable, with * for any text
)

// layering is how a key's value is laid over that of the manifest extended.
type layering uint8

const (
	single   layering = iota // one value, which replaces
	replaces                 // a list that replaces
	widens                   // a list that adds, unless it is empty: that allows nothing
	narrows                  // a list that always adds
)

// field describes one key. This table is the only definition of the schema:
// the parser, its suggestions and the JSON Schema all read it.
type field struct {
	name     string
	doc      string
	kind     kind
	layering layering
	choices  []string
	fields   []*field // of a section
	entry    *field   // of a collection
	short    string   // the key of a section that a bare value or list stands for
	same     string   // the key that this one is another spelling of
	mistaken []string // what people write when they mean this key
}

func (f *field) child(name string) *field {
	if i := slices.IndexFunc(f.fields, func(c *field) bool { return c.name == name }); i >= 0 {
		return f.fields[i]
	}
	return nil
}

var root = &field{kind: section, doc: "The policy that lena-exec enforces.", fields: []*field{
	{name: "agent", kind: text, doc: "A name for this policy.", mistaken: []string{"name"}},
	{
		name:     "extends",
		kind:     text,
		doc:      "The profile (dev, read-only, pr-reviewer) or the file to start from.",
		mistaken: []string{"profile", "base", "include", "inherit"},
	},
	{name: "default", kind: choice, choices: []string{"deny", "allow"}, doc: "What happens to a tool that is not listed."},
	{
		name:  "tools",
		kind:  collection,
		entry: toolField,
		doc:   "The built-in tools (read_file, write_file, run_shell, http_get) and your own.",
	},
	{
		name:     "read",
		kind:     path,
		layering: widens,
		doc:      "Further paths that may be read, as with --allow-read.",
		mistaken: []string{"allow_read"},
	},
	{
		name:     "write",
		kind:     path,
		layering: widens,
		doc:      "Further paths that may be read and changed, as with --allow-write.",
		mistaken: []string{"allow_write"},
	},
	networkField,
	credentialsField,
	envField,
	{
		name:  "rules",
		kind:  collection,
		entry: ruleField,
		doc:   "Built-in rules set to deny, ask or off, and your own rules.",
	},
	limitsField,
	auditField,
	undoField,
	{
		name: "entrypoint",
		kind: section,
		doc:  "What an agent started with --entrypoint gets, and its commands do not.",
		fields: []*field{
			grantNetworkField, grantHostsField, grantEnvField, grantReadField, grantWriteField, credentialsField,
		},
	},
}}

var toolField = &field{kind: section, fields: []*field{
	{
		name:     "allow",
		kind:     permission,
		doc:      "Whether the tool may be called; ask puts each call to a person.",
		mistaken: []string{"enabled", "decision"},
	},
	{name: "description", kind: text, doc: "What the model is told about the tool."},
	{
		name:     "args",
		kind:     collection,
		entry:    argumentField,
		doc:      "The tool's arguments and what each may be.",
		mistaken: []string{"arguments", "params", "parameters"},
	},
	{
		name:     "run",
		kind:     text,
		layering: replaces,
		doc:      "The program and its arguments; {name} stands for an argument's value.",
		mistaken: []string{"command", "cmd", "exec", "argv"},
	},
	{name: "timeout", kind: duration, doc: "How long one call may take."},
	{name: "rate_limit", kind: section, doc: "How often the tool may be called.", fields: []*field{
		{name: "per_run", kind: count, doc: "Calls under one run id."},
	}},
	grantNetworkField,
	grantHostsField,
	grantEnvField,
	grantReadField,
	grantWriteField,
	credentialsField,
}}

var argumentField = &field{kind: section, fields: []*field{
	{
		name:     "must_be_within",
		kind:     path,
		layering: replaces,
		doc:      "The directories that the real path must lie in.",
		mistaken: []string{"within"},
	},
	{
		name:     "deny_globs",
		kind:     glob,
		layering: narrows,
		doc:      "Paths that are refused even there.",
		mistaken: []string{"deny", "exclude"},
	},
	{
		name:     "except_globs",
		kind:     glob,
		layering: widens,
		doc:      "Paths to which deny_globs and the built-in secret files do not apply.",
		mistaken: []string{"allow_globs", "except"},
	},
	{name: "equals", kind: text, doc: "The only value allowed.", mistaken: []string{"const"}},
	{name: "one_of", kind: text, layering: replaces, doc: "The values allowed.", mistaken: []string{"enum", "choices"}},
	{
		name:     "pattern",
		kind:     pattern,
		doc:      "A regular expression (RE2) that the whole value must match.",
		mistaken: []string{"regex", "regexp", "matches"},
	},
	{name: "max_length", kind: count, doc: "The most characters allowed."},
	{name: "optional", kind: boolean, doc: "Whether the argument may be left out."},
	{name: "description", kind: text, doc: "What the model is told about the argument."},
}}

var (
	grantNetworkField = &field{
		name:  "network",
		kind:  section,
		short: "allow",
		doc:   "Hosts beyond the top-level network.",
		fields: []*field{
			{name: "allow", kind: hostEntry, layering: widens, doc: hostsDoc, mistaken: []string{"hosts"}},
		},
	}
	grantHostsField = &field{
		name:     "hosts",
		kind:     hostEntry,
		layering: widens,
		same:     "network.allow",
		doc:      "Short for network.allow.",
	}
	grantEnvField = &field{
		name:     "env",
		kind:     section,
		short:    "allow",
		doc:      "Variables that nothing else gets.",
		mistaken: []string{"environment", "variables"},
		fields: []*field{
			{name: "allow", kind: variable, layering: widens, doc: "Names of variables."},
		},
	}
	grantReadField = &field{
		name:     "read",
		kind:     path,
		layering: widens,
		doc:      "Further paths that may be read.",
		mistaken: []string{"paths"},
	}
	grantWriteField = &field{
		name:     "write",
		kind:     path,
		layering: widens,
		doc:      "Further paths that may be read and changed.",
	}
)

const hostsDoc = "Names, *.example.com, addresses and CIDR ranges, each with optional ports, or HTTP rules."

var networkField = &field{
	name:  "network",
	kind:  section,
	short: "allow",
	doc:   "What commands may connect to and listen on.",
	fields: []*field{
		{
			name:     "allow",
			kind:     hostEntry,
			layering: widens,
			doc:      hostsDoc,
			mistaken: []string{"hosts", "allow_hosts", "allowed_hosts", "domains"},
		},
		{
			name:     "deny",
			kind:     hostEntry,
			layering: narrows,
			doc:      "Hosts that are refused even if allowed.",
			mistaken: []string{"block"},
		},
		{
			name:     "listen",
			kind:     text,
			layering: widens,
			doc:      "Addresses other than loopback that a server may bind.",
			mistaken: []string{"bind"},
		},
		{
			name:     "unix_sockets",
			kind:     text,
			layering: widens,
			doc:      "Other programs' sockets that may be dialled: a path, or @name if abstract.",
			mistaken: []string{"unix", "sockets"},
		},
		{
			name:     "loopback",
			kind:     boolean,
			doc:      "Whether commands may start and reach their own loopback servers.",
			mistaken: []string{"localhost"},
		},
	},
}

var envField = &field{
	name:     "env",
	kind:     section,
	short:    "allow",
	doc:      "The variables that commands see.",
	mistaken: []string{"environment", "variables"},
	fields: []*field{
		{
			name:    "default",
			kind:    choice,
			choices: []string{"deny", "allow"},
			doc:     "allow passes all but credentials; deny passes a short basic list.",
		},
		{
			name:     "allow",
			kind:     variable,
			layering: widens,
			doc:      "Further variables to pass. A credential needs its whole name, with no *.",
			mistaken: []string{"pass", "keep"},
		},
		{
			name:     "deny",
			kind:     variable,
			layering: narrows,
			doc:      "Variables to withhold.",
			mistaken: []string{"block", "unset", "remove"},
		},
		{name: "set", kind: collection, entry: &field{kind: text}, doc: "Variables to set, with their values."},
	},
}

var ruleField = &field{kind: section, short: "decision", fields: []*field{
	{
		name:     "decision",
		kind:     choice,
		choices:  []string{"deny", "ask", "allow", "off"},
		doc:      "deny, ask or off for a built-in rule; deny, ask or allow for your own.",
		mistaken: []string{"action"},
	},
	{name: "program", kind: text, doc: "The program that your rule is about.", mistaken: []string{"command", "cmd"}},
	{
		name:     "args",
		kind:     text,
		layering: replaces,
		doc:      "The arguments that it must have.",
		mistaken: []string{"arguments"},
	},
	{name: "message", kind: text, doc: "What the model is told to do instead.", mistaken: []string{"reason", "hint"}},
	{
		name:     "outside",
		kind:     boolean,
		doc:      "Run the program with no sandbox, each time after a person's yes.",
		mistaken: []string{"unconfined", "unsandboxed"},
	},
}}

var limitsField = &field{name: "limits", kind: section, doc: "Bounds on each command.", fields: []*field{
	{name: "time", kind: duration, doc: "Elapsed time, such as 10m.", mistaken: []string{"wall_time", "duration"}},
	{name: "timeout", kind: duration, same: "time", doc: "The same as time."},
	{name: "cpu", kind: duration, doc: "Processor time, such as 60s.", mistaken: []string{"cpu_time", "cpu_seconds"}},
	{name: "memory", kind: size, doc: "Memory, such as 2GiB.", mistaken: []string{"mem", "ram"}},
	{name: "file_size", kind: size, doc: "The largest file that may be written."},
	{name: "processes", kind: count, doc: "Processes alive at once.", mistaken: []string{"pids", "nproc"}},
}}

var auditField = &field{name: "audit", kind: section, doc: "The audit log.", fields: []*field{
	{name: "path", kind: path, doc: "The log file, or fd:N.", mistaken: []string{"file", "log"}},
	{
		name:     "rotate_size",
		kind:     size,
		doc:      "The size at which a new file is started.",
		mistaken: []string{"max_size", "rotate", "max_bytes"},
	},
	{name: "keep", kind: count, doc: "How many rotated files to keep; all, if left out.", mistaken: []string{"max_files"}},
}}
