package audit

import (
	"maps"
	"slices"
	"strconv"
	"time"
)

// Limits on what one record holds. Together they keep a line under MaxLine,
// even if every byte of it needs a six-byte escape.
const (
	maxItems    = 100     // of a list, and arguments of a call
	maxItemText = 1 << 10 // an item of a list, an argument's name
	maxText     = 8 << 10 // any other text
	maxArgsText = 1 << 20 // the arguments of a start together

	// MaxLine is the longest line that readers take for a record.
	MaxLine = 16 << 20
)

// encoder writes JSON by hand. Every command appends from two new processes,
// where encoding/json would first spend a long while studying the types.
type encoder struct {
	out      []byte
	redactor *Redactor
}

// encodeBody returns the members of a record between its time and its link:
// all that can be prepared before the log is locked.
func encodeBody(r *Record, redactor *Redactor) []byte {
	e := encoder{out: make([]byte, 0, 1024), redactor: redactor}
	e.text("run_id", r.RunID)
	e.word("id", r.ID)
	e.word("event", string(r.Event))
	e.optional("entry", r.Entry)
	e.optional("parent", r.Parent)
	e.optional("workspace", r.Workspace)
	e.optional("cwd", r.Cwd)

	// A judgement has these members even when they are empty.
	judgement := r.Event == EventStart || r.Event == EventDenial
	text := e.optional
	if judgement {
		text = e.text
	}
	text("tool", r.Tool)
	if r.Event == EventStart {
		e.args(r.Args, maxArgsText)
	} else if judgement || len(r.Args) > 0 {
		e.args(r.Args, maxItemText)
	}
	text("decision", r.Decision)
	text("rule", r.Rule)
	e.optional("message", r.Message)
	e.optional("op", r.Op)
	e.optional("target", r.Target)
	e.optional("program", r.Program)
	e.flag("quiet", r.Quiet)
	text("model_reason", r.Reason)
	text("pr_id", r.PRID)
	e.optional("policy", r.Policy)
	e.optional("policy_digest", r.PolicyDigest)
	e.optional("manifest", r.Manifest)
	if len(r.Relaxed) > 0 {
		e.items("relaxed", r.Relaxed)
	}
	e.flag("judged_only", r.JudgedOnly)
	if a := r.Approval; a != nil {
		e.open("approval", '{')
		e.optional("id", a.ID)
		e.text("question", a.Question)
		e.text("answer", a.Answer)
		e.optional("via", a.Via)
		e.close('}')
	}
	if r.Result != nil {
		e.result(r.Result)
	}
	return e.out
}

// appendLine completes a body. The link comes last, so a line that was cut
// short is never mistaken for a record.
func appendLine(out []byte, now time.Time, body []byte, link Link) []byte {
	e := encoder{out: slices.Grow(out, len(body)+256)}
	e.out = append(e.out, '{')
	e.number("v", Version)
	e.open("ts", '"')
	e.out = now.UTC().AppendFormat(e.out, "2006-01-02T15:04:05.000000Z")
	e.close('"')
	e.out = append(e.out, body...)
	if link.Torn != "" {
		e.word("torn", link.Torn)
	}
	if link.Pruned != 0 {
		e.number("pruned", int64(link.Pruned))
	}
	if link.Chain != "" {
		e.word("chain", link.Chain)
	}
	e.number("seq", int64(link.Seq))
	e.word("prev", link.Prev)
	return append(e.out, '}', '\n')
}

func (e *encoder) result(r *Result) {
	e.open("result", '{')
	e.number("exit_code", int64(r.ExitCode))
	e.optional("signal", r.Signal)
	e.optional("stopped", r.Stopped)
	e.optional("error", r.Error)
	e.duration("duration_ms", r.Duration)
	e.duration("cpu_ms", r.CPU)
	e.number("peak_memory_bytes", r.PeakMemory)
	e.list("programs", r.Programs)
	e.list("files_created", r.Created)
	e.list("files_changed", r.Changed)
	e.list("files_deleted", r.Deleted)
	e.list("hosts", r.Hosts)
	e.number("denials", int64(r.Denials))
	if r.Unrecorded > 0 {
		e.number("denials_unrecorded", int64(r.Unrecorded))
	}
	if len(r.Repeats) > 0 {
		e.open("repeats", '[')
		for _, repeat := range r.Repeats[:min(len(r.Repeats), maxItems)] {
			e.comma()
			e.out = append(e.out, '{')
			e.short("op", repeat.Op)
			e.short("target", repeat.Target)
			e.short("rule", repeat.Rule)
			e.short("program", repeat.Program)
			e.number("count", int64(repeat.Count))
			e.close('}')
		}
		e.close(']')
	}
	if o := r.Output; o != nil {
		e.open("output", '{')
		e.word("sha256", o.SHA256)
		e.number("size", o.Size)
		e.key("tail")
		e.out = appendString(e.out, e.redactor.TextFrom(o.Tail, runeStart(o.Tail, max(0, len(o.Tail)-loggedTail))))
		e.close('}')
	}
	e.close('}')
}

// args writes the arguments in the order of their names. Each keeps a
// beginning and an end, however much of the budget the others took.
func (e *encoder) args(args map[string]string, budget int) {
	e.open("args", '{')
	names := slices.Sorted(maps.Keys(args))
	for _, name := range names[:min(len(names), maxItems)] {
		value := shorten(e.redactor.Argument(name, args[name]), max(budget, maxItemText))
		budget -= len(value)
		e.comma()
		e.value(name, maxItemText)
		e.out = appendString(append(e.out, ':'), value)
	}
	if len(names) > maxItems {
		e.word("[CUT]", strconv.Itoa(len(names)-maxItems)+" more arguments")
	}
	e.close('}')
}

func (e *encoder) list(key string, l List) {
	e.open(key, '{')
	e.number("count", int64(max(l.Count, len(l.Items))))
	e.items("items", l.Items)
	e.close('}')
}

func (e *encoder) items(key string, items []string) {
	e.open(key, '[')
	for _, item := range items[:min(len(items), maxItems)] {
		e.comma()
		e.value(item, maxItemText)
	}
	e.close(']')
}

// value redacts before it shortens: half a secret would not be recognised.
func (e *encoder) value(text string, limit int) {
	e.out = appendString(e.out, shorten(e.redactor.Text(text), limit))
}

func (e *encoder) text(key, text string) {
	e.key(key)
	e.value(text, maxText)
}

func (e *encoder) short(key, text string) {
	e.key(key)
	e.value(text, maxItemText)
}

func (e *encoder) optional(key, text string) {
	if text != "" {
		e.text(key, text)
	}
}

// word writes one of lena-exec's own words, which redaction must not touch.
func (e *encoder) word(key, word string) {
	e.key(key)
	e.out = appendString(e.out, shorten(word, maxItemText))
}

func (e *encoder) number(key string, n int64) {
	e.key(key)
	e.out = strconv.AppendInt(e.out, n, 10)
}

func (e *encoder) duration(key string, d Duration) {
	microseconds := max(0, time.Duration(d).Microseconds())
	e.number(key, microseconds/1000)
	e.out = append(e.out, '.', byte('0'+microseconds/100%10), byte('0'+microseconds/10%10), byte('0'+microseconds%10))
}

func (e *encoder) flag(key string, set bool) {
	if set {
		e.key(key)
		e.out = append(e.out, "true"...)
	}
}

func (e *encoder) open(key string, bracket byte) {
	e.key(key)
	e.out = append(e.out, bracket)
}

func (e *encoder) close(bracket byte) { e.out = append(e.out, bracket) }

func (e *encoder) key(key string) {
	e.comma()
	e.out = append(append(append(e.out, '"'), key...), '"', ':')
}

func (e *encoder) comma() {
	if n := len(e.out); n == 0 || (e.out[n-1] != '{' && e.out[n-1] != '[') {
		e.out = append(e.out, ',')
	}
}
