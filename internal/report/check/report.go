// Package check prints verdicts, for `lena-exec check`.
package check

import (
	"encoding/json"
	"fmt"
	"io"

	"lena-exec/audit"
	"lena-exec/rules"
)

// Text prints the finding that is reported, with its place and what to do instead.
func Text(w io.Writer, v rules.Verdict) error {
	text := string(v.Decision)
	if v.Decision != rules.Allow {
		text += ": " + v.Summary()
		if v.Line > 0 {
			text += fmt.Sprintf("\n  line %d, column %d: %s", v.Line, v.Column, v.Span)
		}
		text += "\n  " + audit.Printable(v.Hint)
	}
	_, err := io.WriteString(w, text+"\n")
	return err
}

// row is the answer for one command of many.
type row struct {
	Decision rules.Decision `json:"decision"`
	Rule     string         `json:"rule"`
	Reason   string         `json:"reason"`
}

type finding struct {
	row
	Hint   string `json:"hint,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	Span   string `json:"span,omitempty"`
}

func findingOf(f rules.Finding) finding {
	return finding{row{f.Decision, f.Rule, f.What}, f.Hint, f.Line, f.Column, f.Span}
}

// JSON prints one object: the finding that is reported, and all of them.
func JSON(w io.Writer, v rules.Verdict) error {
	report := struct {
		finding
		Findings []finding `json:"findings"`
	}{findingOf(v.Finding), []finding{}}
	for _, f := range v.Findings {
		report.Findings = append(report.Findings, findingOf(f))
	}
	if len(v.Findings) == 0 && v.Decision != rules.Allow {
		report.Findings = append(report.Findings, report.finding)
	}
	return newEncoder(w).Encode(report)
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}
