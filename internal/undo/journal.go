package undo

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// formatLine starts each journal. Its number changes when an older release would misread one.
const (
	formatName = "lena-exec undo "
	formatLine = formatName + "1\n"
)

// op says what a record is about. Those of a change are written before it is made.
type op string

const (
	opRun      op = "run"      // name is the run's id
	opMade     op = "made"     // something new arrives at name
	opAltered  op = "altered"  // the object's attributes change
	opWritten  op = "written"  // its content may change
	opRemoved  op = "removed"  // it loses its name
	opMoved    op = "moved"    // it goes to other, which is empty
	opSwapped  op = "swapped"  // it trades places with other
	opFailed   op = "failed"   // the change whose records have this time was not made
	opAfter    op = "after"    // the state in which the call left name
	opExpected op = "expected" // the content that a client's tool is about to give it
	opRestored op = "restored" // the version is the same as the one whose stamp is in other
	opUndid    op = "undid"    // name is the id of a call that is now wholly undone
	opPruned   op = "pruned"   // the records were given up for space
	opSealed   op = "sealed"   // nothing more has changed
)

type record struct {
	op          op
	time        int64
	name, other string
	version     *version
}

// journal is one stretch of a call's changes. A call that leaves a job running has several.
type journal struct {
	Call
	base       string // the path, without a suffix
	start, end int64
	sealed     bool
	records    []record
}

const (
	journalSuffix = ".journal"
	filesSuffix   = ".files"   // contents that are not inline
	derivedSuffix = ".derived" // the same, for dependencies and build output
)

func journalBase(dir string, call Call, start int64) string {
	kind := "call"
	if call.IsUndo {
		kind = "undo"
	}
	return fmt.Sprintf("%s/%019d-%s-%s", dir, start, kind, call.ID)
}

// listJournals returns them oldest first, unread.
func listJournals(dir string) (journals []*journal, err error) {
	entries, err := os.ReadDir(dir)
	if os.IsNotExist(err) {
		return nil, nil
	}
	for _, entry := range entries {
		name, isJournal := strings.CutSuffix(entry.Name(), journalSuffix)
		if parts := strings.SplitN(name, "-", 3); isJournal && len(parts) == 3 {
			start, _ := strconv.ParseInt(parts[0], 10, 64)
			call := Call{ID: parts[2], IsUndo: parts[1] == "undo"}
			journals = append(journals, &journal{Call: call, base: dir + "/" + name, start: start})
		}
	}
	return journals, err
}

func (r *record) appendTo(line []byte) []byte {
	line = strconv.AppendInt(append(append(line, r.op...), '\t'), r.time, 10)
	line = strconv.AppendQuote(append(line, '\t'), r.name)
	line = strconv.AppendQuote(append(line, '\t'), r.other)
	v := r.version
	if v == nil {
		return append(line, '\n')
	}
	line = strconv.AppendUint(append(line, '\t'), uint64(v.mode), 8)
	for _, number := range [...]uint32{v.uid, v.gid, v.links} {
		line = strconv.AppendUint(append(line, '\t'), uint64(number), 10)
	}
	line = append(v.appendStamp(append(line, '\t')), '\t', byte(v.held))
	if v.guarded {
		line = append(line, 'g')
	}
	detail := cmp.Or(v.target, v.lost)
	if v.held == copied || v.held == linked {
		folder, file := path.Split(v.file)
		detail = path.Ext(path.Clean(folder)) + "/" + file
	}
	return append(strconv.AppendQuote(append(line, '\t'), detail), '\n')
}

func (s stamp) appendStamp(text []byte) []byte {
	text = strconv.AppendUint(text, s.inode, 10)
	for _, number := range [...]int64{s.size, s.mtime, s.ctime} {
		text = strconv.AppendInt(append(text, ' '), number, 10)
	}
	return text
}

// fields reads a line piece by piece, and remembers whether any piece was bad.
type fields struct {
	rest string
	bad  bool
}

func (f *fields) next(separator string) (field string) {
	field, f.rest, _ = strings.Cut(f.rest, separator)
	return field
}

func (f *fields) number(separator string, base int) int64 {
	n, err := strconv.ParseInt(f.next(separator), base, 64)
	f.bad = f.bad || err != nil
	return n
}

func (f *fields) text() string {
	text, err := strconv.Unquote(f.next("\t"))
	f.bad = f.bad || err != nil
	return text
}

func (f *fields) stamp() (s stamp) {
	inode, err := strconv.ParseUint(f.next(" "), 10, 64)
	s.inode, s.size, s.mtime, s.ctime = inode, f.number(" ", 10), f.number(" ", 10), f.number("\t", 10)
	f.bad = f.bad || err != nil || s.size < 0
	return s
}

func (j *journal) parse(line string) (r record, valid bool) {
	f := fields{rest: line}
	r = record{op: op(f.next("\t")), time: f.number("\t", 10), name: f.text(), other: f.text()}
	if f.rest == "" {
		return r, !f.bad
	}
	v := &version{
		mode: uint32(f.number("\t", 8)),
		uid:  uint32(f.number("\t", 10)), gid: uint32(f.number("\t", 10)), links: uint32(f.number("\t", 10)),
		stamp: f.stamp(),
	}
	flags, detail := f.next("\t"), f.text()
	if f.bad || flags == "" {
		return r, false
	}
	r.version, v.held, v.guarded = v, holding(flags[0]), strings.Contains(flags[1:], "g")
	switch {
	case v.held == copied || v.held == linked:
		v.file = j.base + detail
	case v.isSymlink():
		v.target = detail
	default:
		v.lost = detail
	}
	return r, true
}

// read loads the records, up to the first that a crash has cut short. With onlyRun it stops at the run's id.
func (j *journal) read(onlyRun bool) error {
	name := j.base + journalSuffix
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	in := bufio.NewReader(file)
	first, _ := in.ReadString('\n')
	if first != formatLine && strings.HasPrefix(first, formatName) && strings.HasSuffix(first, "\n") {
		return fmt.Errorf("%s has a later format; use a newer lena-exec", name)
	}
	j.records = nil
	for offset := int64(len(first)); first == formatLine; {
		line, err := in.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		r, valid := j.parse(strings.TrimSuffix(line, "\n"))
		if err != nil || !valid {
			break
		}
		offset += int64(len(line))
		if v := r.version; v != nil && v.held == inline {
			if _, err := in.Discard(int(v.size)); err != nil {
				break
			}
			v.file, v.offset, offset = name, offset, offset+v.size
		}
		if j.take(r); onlyRun {
			return nil
		}
	}
	if info, err := file.Stat(); err == nil && !j.sealed {
		j.end = info.ModTime().Add(2 * heartbeat).UnixNano()
		if j.start < bootTime() {
			j.recoverLostRecords()
		}
	}
	return nil
}

func (j *journal) take(r record) {
	switch r.op {
	case opRun:
		j.RunID = r.name
	case opSealed:
		j.sealed, j.end = true, r.time
	case opFailed:
		for i := len(j.records) - 1; i >= 0 && j.records[i].time >= r.time; i-- {
			if j.records[i].time == r.time {
				j.records[i].op = opFailed
			}
		}
	default:
		j.records = append(j.records, r)
	}
}

// heartbeat is how often an open journal's time is renewed. After a kill, that time tells
// the call's last writes from those that came later.
const heartbeat = 100 * time.Millisecond

// savedName makes a saved file's name a record in itself. A file system keeps changes of
// names in order over a power cut, while the journal's last lines may be lost.
func savedName(number int, origin string) string {
	name := strconv.Itoa(number)
	if escaped := url.PathEscape(origin); len(name)+len(escaped) < unix.NAME_MAX {
		return name + "-" + escaped
	}
	return name
}

func bootTime() int64 {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // which every supported kernel has
	return time.Now().UnixNano() - uptime.Nano()
}

// recoverLostRecords adds a record for each saved file that has none.
func (j *journal) recoverLostRecords() {
	known := map[string]bool{}
	for _, r := range j.records {
		if r.version != nil {
			known[r.version.file] = true
		}
	}
	entries, _ := os.ReadDir(j.base + filesSuffix) // most journals have none
	for _, entry := range entries {
		file := j.base + filesSuffix + "/" + entry.Name()
		_, escaped, _ := strings.Cut(entry.Name(), "-")
		name, _ := url.PathUnescape(escaped)
		var stat unix.Stat_t
		if name != "" && !known[file] && unix.Lstat(file, &stat) == nil {
			v := versionOf(&stat)
			v.file, v.held = file, copied
			j.records = append(j.records, record{op: opRemoved, time: j.end, name: name, version: v})
		}
	}
}

// isLive reports whether the process that writes the journal is still there.
func (j *journal) isLive() bool {
	file, err := os.Open(j.base + journalSuffix)
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}
