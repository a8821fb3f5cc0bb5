package mcpserver

import (
	"fmt"
	"strings"

	"lena-exec/internal/sandbox"
	"lena-exec/internal/tools"
	"lena-exec/internal/tools/fence"
	"lena-exec/rules"
)

// How much of each stream a model gets, in bytes.
const (
	maxStdout = 64 << 10
	maxStderr = 16 << 10
)

// callResult has a report, or else questions with which the client is to repeat the call.
type callResult struct {
	envelope
	Content       []block             `json:"content,omitempty"`
	Report        *report             `json:"structuredContent,omitempty"`
	IsError       bool                `json:"isError,omitempty"`
	InputRequests map[string]question `json:"inputRequests,omitempty"`
	RequestState  string              `json:"requestState,omitempty"`
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func textBlock(text string) block { return block{"text", text} }

// report is a call's structured result. Some clients show a model only this,
// others only the text, so each is complete and fenced.
type report struct {
	ID        string         `json:"id,omitempty"`
	Decision  rules.Decision `json:"decision"`
	Rule      string         `json:"rule,omitempty"`
	Message   string         `json:"message,omitempty"`
	ExitCode  *int           `json:"exit_code,omitempty"`
	Stdout    string         `json:"stdout,omitempty"`
	Stderr    string         `json:"stderr,omitempty"`
	Truncated bool           `json:"truncated,omitempty"`
}

func reportOf(tool string, runs bool, outcome tools.Outcome) report {
	r := report{ID: outcome.ID, Decision: outcome.Verdict.Decision}
	stdout, stderr := outcome.Stdout.Within(maxStdout), outcome.Stderr.Within(maxStderr)
	switch {
	case r.Decision != rules.Allow || outcome.Err != nil:
		r.Rule, r.Message = outcome.Verdict.Rule, strings.TrimSpace(stderr.Content)
		return r
	case !runs:
		r.Message = "The policy allows this call. Nothing ran, because the manifest gives " + tool + " no program."
		return r
	case outcome.Status == sandbox.StatusTimeout:
		r.Message = fmt.Sprintf("exit status %d: timed out", outcome.Status)
	case outcome.Status != 0 || stdout.Content+stderr.Content == "":
		r.Message = fmt.Sprintf("exit status %d", outcome.Status)
	}
	r.ExitCode, r.Truncated = &outcome.Status, stdout.Cut || stderr.Cut
	r.Stdout, r.Stderr = fenced(tool+" stdout", stdout), fenced(tool+" stderr", stderr)
	return r
}

func fenced(label string, text tools.Text) string {
	if text.Content == "" {
		return ""
	}
	return fence.Wrap(label, text.Content)
}

func (r report) result(failed bool) *callResult {
	text := strings.TrimSpace(r.Message + "\n" + r.Stdout + r.Stderr)
	return &callResult{Content: []block{textBlock(text)}, Report: &r, IsError: failed}
}

// failure is an ordinary error result too: clients hide protocol errors from the model.
func failure(err error) *callResult {
	return report{Decision: rules.Deny, Message: strings.TrimSpace(sandbox.Failure(err.Error()))}.result(true)
}
