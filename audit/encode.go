package audit

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"lena-exec/audit/redact"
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

// encoder writes JSON as the types' tags say. It is not encoding/json, which
// cannot redact or keep bytes that are not UTF-8, and which would first study
// the types in each of the two new processes of every command.
type encoder struct {
	out      []byte
	redactor *redact.Redactor
	event    Event
}

// encodeBody returns the members of a record between its time and its link:
// all that can be prepared before the log is locked.
func encodeBody(r *Record, redactor *redact.Redactor) []byte {
	e := encoder{out: make([]byte, 0, 1024), redactor: redactor, event: r.Event}
	e.members(reflect.ValueOf(r).Elem(), maxText)
	return e.out
}

// appendLine completes a body. The link comes last, so a line that was cut
// short is never mistaken for a record.
func appendLine(out []byte, now time.Time, body []byte, link Link) []byte {
	e := encoder{out: slices.Grow(out, len(body)+256)}
	e.out = strconv.AppendInt(append(e.out, `{"v":`...), Version, 10)
	e.out = now.UTC().AppendFormat(append(e.out, `,"ts":`...), `"2006-01-02T15:04:05.000000Z"`)
	e.out = append(e.out, body...)
	e.members(reflect.ValueOf(link), maxText)
	return append(e.out, '}', '\n')
}

// members writes the fields of a struct. Here and below, limit bounds each text.
func (e *encoder) members(object reflect.Value, limit int) {
	isJudgement := e.event == EventStart || e.event == EventDenial
	for i := range object.NumField() {
		field, value := object.Type().Field(i), object.Field(i)
		how := field.Tag.Get("log")
		optional := strings.Contains(how, "optional") || (how == "judgement" && !isJudgement)
		if how == "-" || (optional && isEmpty(value)) {
			continue
		}
		if field.Anonymous {
			e.members(value, limit)
			continue
		}
		e.key(field.Tag.Get("json"))
		switch {
		case strings.Contains(how, "verbatim"):
			e.out = appendString(e.out, shorten(value.String(), maxItemText))
		case how == "tail":
			text := value.String()
			e.out = appendString(e.out, e.redactor.TextFrom(text, runeStart(text, max(0, len(text)-loggedTail))))
		default:
			e.value(value, limit)
		}
	}
}

func isEmpty(v reflect.Value) bool {
	if v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
		return v.Len() == 0
	}
	return v.IsZero()
}

func (e *encoder) value(v reflect.Value, limit int) {
	switch v.Kind() {
	case reflect.String:
		e.text(v.String(), limit)
	case reflect.Bool:
		e.out = strconv.AppendBool(e.out, v.Bool())
	case reflect.Uint64:
		e.out = strconv.AppendUint(e.out, v.Uint(), 10)
	case reflect.Int, reflect.Int64:
		if v.Type() == reflect.TypeFor[Duration]() {
			microseconds := max(0, time.Duration(v.Int()).Microseconds())
			e.out = strconv.AppendFloat(e.out, float64(microseconds)/1000, 'f', 3, 64)
		} else {
			e.out = strconv.AppendInt(e.out, v.Int(), 10)
		}
	case reflect.Pointer:
		e.value(v.Elem(), limit)
	case reflect.Struct:
		if list, isList := reflect.TypeAssert[List](v); isList {
			v = reflect.ValueOf(List{max(list.Count, len(list.Items)), list.Items})
		}
		e.out = append(e.out, '{')
		e.members(v, limit)
		e.out = append(e.out, '}')
	case reflect.Slice:
		e.out = append(e.out, '[')
		for i := range min(v.Len(), maxItems) {
			e.comma()
			e.value(v.Index(i), maxItemText)
		}
		e.out = append(e.out, ']')
	case reflect.Map:
		args, _ := reflect.TypeAssert[map[string]string](v)
		e.args(args)
	default:
		panic("audit: a record cannot hold a " + v.Type().String())
	}
}

// args writes the arguments in the order of their names. Each keeps a
// beginning and an end, however much of the budget the others took.
func (e *encoder) args(args map[string]string) {
	budget := maxItemText
	if e.event == EventStart {
		budget = maxArgsText
	}
	e.out = append(e.out, '{')
	names := slices.Sorted(maps.Keys(args))
	for _, name := range names[:min(len(names), maxItems)] {
		value := shorten(e.redactor.Argument(name, args[name]), max(budget, maxItemText))
		budget -= len(value)
		e.comma()
		e.text(name, maxItemText)
		e.out = appendString(append(e.out, ':'), value)
	}
	if len(names) > maxItems {
		e.key("[CUT]")
		e.out = appendString(e.out, strconv.Itoa(len(names)-maxItems)+" more arguments")
	}
	e.out = append(e.out, '}')
}

// text redacts before it shortens: half a secret would not be recognised.
func (e *encoder) text(text string, limit int) {
	e.out = appendString(e.out, shorten(e.redactor.Text(text), limit))
}

func (e *encoder) key(key string) {
	e.comma()
	e.out = append(append(append(e.out, '"'), key...), '"', ':')
}

func (e *encoder) comma() {
	if n := len(e.out); n == 0 || (e.out[n-1] != '{' && e.out[n-1] != '[') {
		e.out = append(e.out, ',')
	}
}
