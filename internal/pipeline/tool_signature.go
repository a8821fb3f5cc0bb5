package pipeline

import (
	"cmp"
	"maps"
	"slices"

	"lena-exec/audit"
	"lena-exec/internal/manifest"
	"lena-exec/rules"
)

// The arguments that lena-exec itself knows.
const (
	argPath    = "path"
	argOffset  = "offset"
	argLimit   = "limit"
	argCommand = audit.CommandArg
	argCwd     = "cwd"
	argTimeout = "timeout"
	argURL     = "url"
	argBody    = "body"

	// A free-form command is logged with its script file and bash's positional parameters.
	argFile   = "file"
	argParams = "params"

	// ArgContent is the text that write_file writes.
	ArgContent = "content"
	// ArgReason is no argument of any tool: it carries the model's reason for the call.
	ArgReason = "reason"
)

// Signature is what a tool takes.
type Signature struct {
	Description string
	Args        map[string]manifest.Constraint
}

func builtinSignature(name string) (Signature, bool) {
	type args = map[string]manifest.Constraint
	path := manifest.Constraint{Description: "The file. A relative path starts in the working directory."}
	switch name {
	case manifest.ReadFile:
		return Signature{"Read a file.", args{
			argPath:   path,
			argOffset: {Optional: true, Description: "The number of the first line to read, from 1."},
			argLimit:  {Optional: true, Description: "How many lines to read."},
		}}, true
	case manifest.WriteFile:
		return Signature{"Create a file, or replace all of its content.", args{
			argPath:    path,
			ArgContent: {Description: "The file's new content."},
		}}, true
	case manifest.RunShell:
		return Signature{"Run a bash script in the sandbox.", args{
			argCommand: {Description: "The script."},
			argCwd:     {Optional: true, Description: "The directory to start in."},
			argTimeout: {Optional: true, Description: "How long it may run, such as 30s or 10m."},
		}}, true
	case manifest.HTTPGet:
		return Signature{"Fetch a page from an allowed host.", args{
			argURL: {Description: "An http or https address."},
		}}, true
	}
	return Signature{}, false
}

// IsBuiltin reports whether lena-exec itself provides the tool.
func IsBuiltin(name string) bool {
	_, builtin := builtinSignature(name)
	return builtin
}

// SignatureOf returns what a tool takes under this policy.
func SignatureOf(policy *manifest.Policy, name string) Signature {
	tool := policy.Tools[name]
	signature, builtin := builtinSignature(name)
	signature.Description = cmp.Or(tool.Description, signature.Description)
	if !builtin {
		signature.Args = map[string]manifest.Constraint{}
	}
	if !builtin && tool.Run == nil {
		// The manifest of a client's own tool says where a call may go (pr_id),
		// and seldom mentions the text that it carries.
		signature.Args[argBody] = manifest.Constraint{Optional: true, Description: "The text that the call carries, if any."}
	}
	for arg, constraint := range tool.Args {
		if builtin {
			own := signature.Args[arg]
			constraint.Optional, constraint.Description = own.Optional, cmp.Or(constraint.Description, own.Description)
		}
		signature.Args[arg] = constraint
	}
	return signature
}

// Callable lists the tools that the policy allows or asks about, in order of name.
func Callable(policy *manifest.Policy) []string {
	builtins := []string{manifest.ReadFile, manifest.WriteFile, manifest.RunShell, manifest.HTTPGet}
	names := slices.AppendSeq(builtins, maps.Keys(policy.Tools))
	slices.Sort(names)
	isDenied := func(name string) bool { return policy.ToolDecision(name) == rules.Deny }
	return slices.DeleteFunc(slices.Compact(names), isDenied)
}

// Runs reports whether a call of the tool runs anything. If not, it is only judged.
func Runs(policy *manifest.Policy, name string) bool {
	return IsBuiltin(name) || policy.Tools[name].Run != nil
}
