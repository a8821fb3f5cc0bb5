package hook

import (
	"strings"

	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline"
	"lena-exec/internal/tools"
)

// ownServer is the name under which `lena-exec mcp` is best registered. That
// server judges and counts its calls itself.
const ownServer = "lena-exec"

// namedUses judges a tool of an MCP server, or one that this package does not know.
func (j judge) namedUses() []use {
	name, listed := j.call.tool, j.Session.Policy.Tools
	if _, found := listed[name]; !found {
		server, tool := j.mcpName()
		// Codex spells a hyphen in a server's name as an underscore.
		if strings.ReplaceAll(server, "_", "-") == ownServer {
			return nil
		}
		if _, found := listed[tool]; found {
			name = tool
		} else if j.Session.Policy.DefaultAllow {
			name = j.listedEnding(tool)
		}
	}
	args := make(map[string]string, len(j.call.input))
	for key, raw := range j.call.input {
		if text, given := tools.Value(raw); given {
			args[key] = text
		}
	}
	if _, declared := listed[name].Args[pipeline.ArgReason]; !declared {
		delete(args, pipeline.ArgReason) // logged as the model's reason
	}
	request := j.request(name, args)
	if name == manifest.RunShell {
		request.Malformed = &pipeline.Mistake{
			What: j.call.tool + " would run a command outside the sandbox",
			Hint: "use the shell tool",
		}
	}
	return []use{j.judged(request)}
}

// mcpName splits the name that a client gives to a tool of an MCP server.
func (j judge) mcpName() (server, tool string) {
	if rest, ok := strings.CutPrefix(j.call.tool, "mcp__"); ok {
		server, tool, _ = strings.Cut(rest, "__")
	} else if j.client == Gemini {
		context := j.call.envelope.object("mcp_context")
		server, tool = context.text("server_name"), context.text("tool_name")
	} else if j.client == OpenCode {
		server, tool, _ = strings.Cut(j.call.tool, "_")
	} else if rest, isOwn := strings.CutPrefix(j.call.tool, ownServer+"-"); j.client == Copilot && isOwn {
		server, tool = ownServer, rest
	} else if j.client == Copilot {
		server, tool, _ = strings.Cut(j.call.tool, "-")
	}
	return server, tool
}

// listedEnding allows for a server whose own name holds the separator, as in
// my_host_post_comment. It returns the longest listed name that tool ends in,
// or else the call's. That is a guess, so it must only ever narrow what is allowed.
func (j judge) listedEnding(tool string) string {
	separator := "__"
	switch j.client {
	case OpenCode:
		separator = "_"
	case Copilot:
		separator = "-"
	default:
	}
	for tool != "" {
		_, tool, _ = strings.Cut(tool, separator)
		if _, listed := j.Session.Policy.Tools[tool]; listed && !pipeline.IsBuiltin(tool) {
			return tool
		}
	}
	return j.call.tool
}
