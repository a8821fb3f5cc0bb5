package audit

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"lena-exec/audit/redact"
)

// populate sets every field, so that one which the encoder forgets fails a test.
func populate(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(1_234_000)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		populate(v.Elem(), text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		populate(v.Index(0), text)
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{text: text}))
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				populate(field, text)
			}
		}
	}
}

func appendAndRead(t *testing.T, record *Record, withheld ...string) (line string, read *Record) {
	t.Helper()
	path := scratchLog(t)
	log, err := Open(Config{Path: path}, redact.New(withheld))
	must(t, err)
	defer log.Close()
	must(t, log.Append(record))
	wantIntact(t, path, 1)
	return readFile(t, path), &invocations(t, path, Filter{}, 0)[0].Start.Record
}

func TestEveryFieldComesBack(t *testing.T) {
	var record Record
	populate(reflect.ValueOf(&record).Elem(), "a \"b\"\n\\ é")
	if _, read := appendAndRead(t, &record); !reflect.DeepEqual(read, &record) {
		t.Errorf("wrote %+v\nread  %+v", &record, read)
	}
}

func TestEveryTextIsRedacted(t *testing.T) {
	var record Record
	populate(reflect.ValueOf(&record).Elem(), "a CANARY-value b")
	record.ID, record.Event, record.Result.Output.SHA256 = NewID(), EventEnd, "00"
	if line, _ := appendAndRead(t, &record, "CANARY-value"); strings.Contains(line, "CANARY") {
		t.Error(line)
	}
}

func TestAJudgementAlwaysHasItsMembers(t *testing.T) {
	for _, event := range []Event{EventStart, EventDenial} {
		line, _ := appendAndRead(t, &Record{Event: event})
		var members map[string]json.RawMessage
		must(t, json.Unmarshal([]byte(line), &members))
		for _, name := range strings.Fields("v ts run_id id event prev tool decision rule model_reason pr_id") {
			if members[name] == nil {
				t.Errorf("%s has no %s", event, name)
			}
		}
		if string(members["args"]) != "{}" {
			t.Errorf("args is %s", members["args"])
		}
	}
}

func TestTheLargestRecordCanBeRead(t *testing.T) {
	huge := strings.Repeat("\x01", 2*maxText)
	var record Record
	populate(reflect.ValueOf(&record).Elem(), huge)
	record.Event, record.Args = EventStart, map[string]string{"": "first" + strings.Repeat("\x01", 2*maxArgsText) + "last"}
	for i := range 2 * maxItems {
		record.Args[strconv.Itoa(i)+huge] = huge
		record.Relaxed = append(record.Relaxed, huge)
		record.Result.Repeats = append(record.Result.Repeats, record.Result.Repeats[0])
		for _, list := range record.Result.lists() {
			list.Items = append(list.Items, huge)
		}
	}
	line, read := appendAndRead(t, &record)
	if arg := read.Args[""]; !strings.HasPrefix(arg, "first") || !strings.HasSuffix(arg, "last") || !strings.Contains(arg, "[CUT 1048585 bytes]") {
		t.Errorf("the long argument is %d bytes: %.20q", len(arg), arg)
	}
	if len(line) > MaxLine || len(read.Result.Hosts.Items) != maxItems {
		t.Errorf("%d bytes, %d hosts", len(line), len(read.Result.Hosts.Items))
	}
}

func TestOutput(t *testing.T) {
	const secret = "CANARY-across-the-cut-CANARY"
	text := strings.Repeat("early ", 20_000) + secret + strings.Repeat(".", loggedTail-10)
	var recorder OutputRecorder
	for rest := text; rest != ""; rest = rest[min(len(rest), 999):] {
		fmt.Fprint(&recorder, rest[:min(len(rest), 999)])
	}
	output := recorder.Output()
	_, read := appendAndRead(t, &Record{Event: EventEnd, Result: &Result{Output: &output}}, secret)
	want := Output{Hash(sha256.Sum256([]byte(text))).String(), int64(len(text)), redact.Mark + strings.Repeat(".", loggedTail-10)}
	if *read.Result.Output != want {
		t.Errorf("got %+v", read.Result.Output)
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"", "caf\xe9 \xff\xfe", "\uFFFD41", "\x1b[2J\u009b\x7f", "\u202eabc\u2028", "😀\U000e0041", `"\`, "\xed\xa0\x80", "\xef\xbf"} {
		f.Add(seed)
	}
	unprintable := func(text string) bool {
		return !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
	}
	f.Fuzz(func(t *testing.T, text string) {
		encoded := appendString(nil, text)
		var decoded string
		must(t, json.Unmarshal(encoded, &decoded))
		if Original(decoded) != text || unprintable(string(encoded)) || unprintable(Printable(text)) {
			t.Errorf("%q is logged as %q and shown as %q", text, encoded, Printable(text))
		}
	})
}

func TestTally(t *testing.T) {
	tally := Tally{Workspace: "/src/app"}
	for i := range 1000 {
		tally.Created(fmt.Sprint("/src/app-cache/", i))
		tally.Changed(fmt.Sprint("/src/app-cache/", i))
		tally.Ran("/usr/bin/cc")
	}
	tally.Created("/src/app/.git/index.lock")
	tally.Created("/src/app/main.go")
	tally.Changed("/src/app/go.mod")
	tally.Deleted("/src/app/old.go")
	tally.Contacted("example.com:443")

	recorded := 0
	secret := Denial{"read", "/src/app/.env", "deny_globs:**/.env", "cat"}
	const kept = MaxDeniedTargets + maxOtherDenialsOfAKind
	for i := range kept + 900 {
		if tally.Denied(Denial{"read", fmt.Sprint("/flood/", i), "must_be_within", "cat"}) {
			recorded++
		}
	}
	if !tally.Denied(secret) || tally.Denied(secret) || recorded != kept {
		t.Errorf("after a flood of which %d were recorded, another kind must get one record", recorded)
	}

	r := tally.Result()
	if r.Created.Count != 1002 || len(r.Created.Items) != maxItems || r.Created.Items[0] != "/src/app/main.go" {
		t.Errorf("created %d, listing %d, first %s", r.Created.Count, len(r.Created.Items), r.Created.Items[0])
	}
	r.Created = List{}
	want := &Result{
		Programs: List{1, []string{"/usr/bin/cc"}}, Changed: List{1, []string{"/src/app/go.mod"}},
		Deleted: List{1, []string{"/src/app/old.go"}}, Hosts: List{1, []string{"example.com:443"}},
		Denials: kept + 902, Unrecorded: 900,
		Repeats: []Repeat{{Denial{Op: "read", Rule: "must_be_within"}, 900}, {secret, 2}},
	}
	if !reflect.DeepEqual(r, want) {
		t.Errorf("got %+v", r)
	}
}

// The sample was written by the first release. Never change it.
const sampleLog = "testdata/v1/audit.jsonl"

func TestTheVersion1SampleOpensWhole(t *testing.T) {
	v := verify(t, sampleLog)
	if !v.Intact() || !v.HadHead || findings(v) != "torn@4" || v.Head.String() != "24:f90d8ac6e51f4895c118cce30012502998329a95836527ca701f636f2fc64d6f" {
		t.Fatalf("%+v", v)
	}
	records := 0
	for _, invocation := range invocations(t, sampleLog, Filter{}, 0) {
		for _, stored := range invocation.Records {
			records++
			strict := json.NewDecoder(strings.NewReader(string(stored.JSON)))
			strict.DisallowUnknownFields()
			must(t, strict.Decode(new(Record)))
		}
	}
	timedOut := invocations(t, sampleLog, Filter{IDPrefix: "d074"}, 0)[0].Result()
	if records != v.Records || timedOut.Stopped != StoppedTimeout || time.Duration(timedOut.Duration) != 30002*time.Millisecond {
		t.Errorf("read %d of %d records; %+v", records, v.Records, timedOut)
	}
}

func TestArgumentsAreRedactedByName(t *testing.T) {
	record := &Record{Event: EventStart, Args: map[string]string{"api_key": "abc", "body": "abc", "token": "./token"}}
	_, read := appendAndRead(t, record)
	if read.Args["api_key"] != redact.Mark || read.Args["body"] != "abc" || read.Args["token"] != "./token" {
		t.Error(read.Args)
	}
}
