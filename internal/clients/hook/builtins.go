package hook

// kind is what a client's tool does.
type kind uint8

const (
	named       kind = iota // whatever the manifest says of a tool of that name
	bookkeeping             // touches nothing; a subagent's own calls come to the hook
	shell                   // runs a bash command
	otherShell              // runs a command in a way that cannot be confined
	read                    // reads a file
	write                   // replaces a file
	edit                    // changes a file and shows part of it
	patch                   // changes the files that a patch names
	list                    // names the files in a directory
	search                  // reads the files in a directory
	readGlobs               // reads the files that globs match
	fetch                   // gets the URLs in a text
	upload                  // a named tool that also reads files
)

// builtin describes one of a client's own tools.
type builtin struct {
	kind   kind
	target string // the argument that holds the command, path, patch or URL; bookkeeping: a name that is no path
	detail string // shell: its directory; write, edit: the new text; list, search: its glob; upload, fetch: more targets
}

func (c Client) builtin(tool string) builtin {
	switch c {
	case Claude:
		return claudeTool(tool)
	case Codex:
		return codexTool(tool)
	case Copilot:
		return copilotTool(tool)
	case Gemini:
		return geminiTool(tool)
	default:
		return openCodeTool(tool)
	}
}
