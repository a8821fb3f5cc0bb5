package tools

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/audit"
	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline"
	"lena-exec/rules"
	"lena-exec/workspace"
)

// Helper is the hidden subcommand that does a built-in tool's work inside the sandbox.
const Helper = "__tool"

// Call is one call of a tool. Build it with Add.
type Call struct {
	Entry, Tool string
	// DefaultTimeout applies if neither the manifest nor the operator set one.
	DefaultTimeout time.Duration

	args      map[string]string
	malformed *rules.Finding
}

// Add gives the call an argument, or its reason.
func (c *Call) Add(name, value string) {
	if _, repeated := c.args[name]; repeated {
		// Whether the first or the last counts differs from program to program.
		c.Reject("the argument "+excerpt(name)+" is given twice", "give it once")
	}
	if c.args == nil {
		c.args = map[string]string{}
	}
	c.args[name] = value
}

// Reject marks a call whose arguments make no sense. Run then refuses and logs it.
func (c *Call) Reject(what, hint string) {
	c.malformed = cmp.Or(c.malformed, deny(rules.Tool, what, hint))
}

// Outcome is what came of a call. A refusal's message is in Stderr.
type Outcome struct {
	pipeline.Result
	Stdout, Stderr Text
}

// Run judges a call, logs it, and runs it in a sandbox if it is allowed.
func Run(ctx context.Context, s *pipeline.Session, call Call) (Outcome, error) {
	request := call.judge(s)
	if !isRefusal(request.Denied) {
		if err := prepare(s, &request, call.DefaultTimeout); err != nil {
			return Outcome{}, err
		}
	}
	if stdin := request.Stdio[0]; stdin != nil {
		defer stdin.Close()
	}
	var recorder audit.OutputRecorder
	stdout, err := newCapture(&recorder)
	if err != nil {
		return Outcome{}, err
	}
	stderr, err := newCapture(&recorder)
	if err != nil {
		return Outcome{}, errors.Join(err, stdout.input.Close())
	}
	request.Stdio[1], request.Stdio[2] = stdout.input, stderr.input
	request.Output = func() audit.Output {
		stdout.flush()
		stderr.flush()
		return recorder.Output()
	}
	result := s.Run(ctx, request)
	return Outcome{result, stdout.finish(s.Redactor()), stderr.finish(s.Redactor())}, nil
}

func (c *Call) judge(s *pipeline.Session) pipeline.Request {
	args := make(map[string]string, len(c.args))
	for name, value := range c.args {
		if name != ArgReason {
			args[name] = value
		}
	}
	request := pipeline.Request{
		Entry:  c.Entry,
		Tool:   c.Tool,
		Args:   args,
		Reason: c.args[ArgReason],
		Cwd:    directory(s, c.Tool),
	}
	if _, listed := s.Policy.Tools[c.Tool]; !listed && !IsBuiltin(c.Tool) {
		request.Denied = notAllowed(s.Policy, c.Tool) // `default: allow` is about a client's own tools
	} else if request.Denied = Check(s, c.Tool, args); !isRefusal(request.Denied) {
		request.Denied = cmp.Or(checkRunnable(s, &request), request.Denied)
	}
	request.Denied = cmp.Or(c.malformed, request.Denied)
	Scrub(s.Redactor(), &request)
	return request
}

// checkRunnable judges what matters only when lena-exec itself does a built-in tool's work.
func checkRunnable(s *pipeline.Session, request *pipeline.Request) *rules.Finding {
	if request.Tool == manifest.RunShell && request.Args[argCommand] == "" {
		return deny(rules.Tool, "the command is empty", "give a bash script as command")
	}
	if request.Tool != manifest.WriteFile {
		return nil
	}
	content, given := request.Args[argContent]
	if !given {
		return deny(rules.Tool, "write_file needs the argument content", "it takes content, path")
	}
	// Reading a file and writing it back would replace its credentials with the mark.
	if marks := strings.Count(content, audit.Redacted); marks > 0 {
		old, _ := s.Paths.ReadFile(workspace.Tool, absolute(request.Cwd, request.Args[argPath]), MaxOutput)
		if text := string(old); marks > strings.Count(text, audit.Redacted) && s.Redactor().Text(text) != text {
			return deny(
				ruleCredential,
				"the content has "+audit.Redacted+" where the file has a credential",
				"change only the lines that need it, with a command such as sed",
			)
		}
	}
	return nil
}

// prepare says what an allowed call runs.
func prepare(s *pipeline.Session, request *pipeline.Request, defaultTimeout time.Duration) error {
	tool, args := s.Policy.Tools[request.Tool], request.Args
	request.Grant, request.Timeout, request.Trusted = tool.Grant, tool.Timeout, request.Tool != manifest.RunShell
	self, err := os.Executable()
	if err != nil {
		return err
	}
	helper := []string{self, Helper, request.Tool}
	switch request.Tool {
	case manifest.RunShell:
		request.Script = args[argCommand]
		if dir, given := args[argCwd]; given {
			request.Cwd = workspace.RealPath(absolute(request.Cwd, dir))
		}
		if wanted, _ := timeoutOf(args); wanted > 0 {
			request.Timeout = min(wanted, cmp.Or(tool.Timeout, wanted))
		}
	case manifest.ReadFile:
		request.Argv = append(helper, args[argPath], args[argOffset], args[argLimit])
	case manifest.WriteFile:
		request.Argv = append(helper, args[argPath])
		request.Stdio[0], err = memoryFile(args[argContent])
	case manifest.HTTPGet:
		request.Argv = append(helper, args[argURL])
	default:
		request.Argv, _ = expand(tool, args)
	}
	request.Timeout = cmp.Or(request.Timeout, s.Policy.Limits.Time, defaultTimeout)
	return err
}

func memoryFile(content string) (*os.File, error) {
	fd, err := unix.MemfdCreate("content", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "content")
	if _, err := file.WriteAt([]byte(content), 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
