package parse

import (
	"strings"
	"unicode/utf8"
)

// A hole is text that cannot be known before execution. It is written as one
// private-use rune, so that it keeps its identity wherever text can go: into
// variables, pipes, files and code that is parsed again. That is how
// `t=$(mktemp); curl -o $t URL; sh $t` is seen to name one file.
type hole struct {
	download *Command // the bytes come from the network, through this command
	member   string   // the download is an archive, of which this file is presumed to be part
	digestOf string   // the text is a checksum of these downloads
	unset    bool     // a variable that is not in the environment
	runner   *Command // what has run the text as code
}

const (
	firstHole = 0x108000
	maxHoles  = 0x7f00
	holeWidth = 4
	holeLead  = 0xf4 // the first byte of each in UTF-8

	// unknown is the hole with no identity.
	unknown = string(rune(firstHole))
)

// nextHole returns the offset and number of the first hole in text, or -1.
func nextHole(text string) (at, id int) {
	for {
		i := strings.IndexByte(text[at:], holeLead)
		if i < 0 {
			return -1, 0
		}
		at += i
		if r, _ := utf8.DecodeRuneInString(text[at:]); r >= firstHole {
			return at, int(r - firstHole)
		}
		at++
	}
}

func holeText(id int) string { return string(rune(firstHole + id)) }

// Known reports whether text has no holes.
func Known(text string) bool {
	at, _ := nextHole(text)
	return at < 0
}

// Fill replaces each hole in text.
func Fill(text, with string) string {
	return mapHoles(text, func(int) string { return with })
}

func mapHoles(text string, replace func(id int) string) string {
	if Known(text) {
		return text
	}
	var b strings.Builder
	for at, id := nextHole(text); at >= 0; at, id = nextHole(text) {
		b.WriteString(text[:at])
		b.WriteString(replace(id))
		text = text[at+holeWidth:]
	}
	b.WriteString(text)
	return b.String()
}

// withoutHoles keeps untrusted text from posing as a particular hole.
func withoutHoles(untrusted string) string { return Fill(untrusted, unknown) }

func startsWithHole(text string) bool { return len(text) >= holeWidth && !Known(text[:holeWidth]) }

func isHole(text string) bool { return len(text) == holeWidth && !Known(text) }

// newHole makes a hole. Downloads have half of the numbers to themselves, and
// share the last when those run out, so that padding cannot hide one.
func (in *interpreter) newHole(h hole) string {
	switch n := len(in.holes); {
	case h.download == nil && n >= maxHoles/2:
		return unknown
	case n < maxHoles:
		in.holes = append(in.holes, h)
	}
	return holeText(len(in.holes) - 1)
}

func (in *interpreter) fresh() string { return in.newHole(hole{}) }

// eachHole visits the holes of text.
func (in *interpreter) eachHole(text string, visit func(name string, h *hole)) {
	for at, id := nextHole(text); at >= 0; at, id = nextHole(text) {
		if id < len(in.holes) {
			visit(text[at:at+holeWidth], &in.holes[id])
		}
		text = text[at+holeWidth:]
	}
}

// maxTraces bounds how many downloads one text is traced back to.
const maxTraces = 16

// addTraces adds to traces the holes of text that stand for downloads or their checksums.
func (in *interpreter) addTraces(traces, text string) string {
	in.eachHole(text, func(name string, h *hole) {
		if (h.download != nil || h.digestOf != "") && !strings.Contains(traces, name) {
			traces += name
			traces = traces[max(0, len(traces)-maxTraces*holeWidth):]
		}
	})
	return traces
}

// derive returns unknown text that was computed from text.
func (in *interpreter) derive(text string) string {
	if traces := in.addTraces("", text); traces != "" {
		return traces
	}
	return in.fresh()
}

// downloads returns the holes of text that are bytes from the network and
// that no checksum has vouched for.
func (in *interpreter) downloads(text string) (found string) {
	in.eachHole(in.addTraces("", text), func(name string, h *hole) {
		if h.download != nil && !strings.Contains(in.verified, name) {
			found += name
		}
	})
	return found
}

// evaluate notes that a command runs text as code.
func (in *interpreter) evaluate(runner *Command, text string) {
	in.eachHole(text, func(_ string, h *hole) { h.runner = runner })
	in.eachHole(in.downloads(text), func(_ string, h *hole) {
		in.model.Evaluations = append(in.model.Evaluations, Evaluation{h.download, runner, h.member})
	})
}

// withoutUnset drops the variables that are not set, as bash will unless a
// sourced file has set them.
func (in *interpreter) withoutUnset(text string) string {
	return mapHoles(text, func(id int) string {
		if id < len(in.holes) && in.holes[id].unset {
			return ""
		}
		return holeText(id)
	})
}
