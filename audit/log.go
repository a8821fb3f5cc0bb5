package audit

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lena-exec/audit/redact"
)

// Config says where records go.
type Config struct {
	// Path is a file, or "fd:N" for an inherited descriptor.
	Path string
	// RotateBytes is the size past which a new file is begun; 0 means never.
	RotateBytes int64
	// Keep is how many rotated files are kept; 0 means all.
	Keep int
}

const descriptorPrefix = "fd:"

// IsDescriptor reports whether records go to a descriptor and not to a file.
func (c Config) IsDescriptor() bool { return strings.HasPrefix(c.Path, descriptorPrefix) }

// Log appends records. Any number of goroutines and processes may share one.
type Log struct {
	name     string
	sink     sink
	redactor *redact.Redactor
}

// sink is a place that keeps a chain: a file or a descriptor.
type sink interface {
	// append calls render with the lock held, and writes the line that it
	// adds to prefix. With reserve, it fails unless later records have room.
	append(render renderer, reserve bool) error
	sync() error
	files() []*os.File
	close() error
}

type renderer func(prefix []byte, link Link) []byte

// Open prepares to append to a log, making its directory if need be. A nil
// redactor still removes the shapes of credentials.
func Open(config Config, redactor *redact.Redactor) (*Log, error) {
	log := &Log{name: config.Path, redactor: redactor}
	var err error
	if config.IsDescriptor() {
		log.sink, err = openStream(strings.TrimPrefix(config.Path, descriptorPrefix))
	} else {
		log.sink, err = openFile(config)
	}
	if err != nil {
		return nil, log.failure(err)
	}
	return log, nil
}

// Adopt continues a descriptor's chain from the Files of another process's Log.
func Adopt(files []*os.File, redactor *redact.Redactor) (*Log, error) {
	log := &Log{name: "descriptor", redactor: redactor}
	var err error
	if log.sink, err = adoptStream(files); err != nil {
		return nil, log.failure(err)
	}
	return log, nil
}

// Append writes one record, redacted, and sets its V, Time and Link. It does
// not wait for the disk.
func (l *Log) Append(r *Record) error {
	err := l.append(r)
	if r.Result != nil && isFull(err) {
		// A command must not lose its end by filling the disk. Its start
		// reserved room for the counts, if not for the lists.
		brief, result := *r, *r.Result
		for _, list := range result.lists() {
			*list = List{Count: max(list.Count, len(list.Items))}
		}
		result.Repeats, brief.Result = nil, &result
		err = l.append(&brief)
		r.V, r.Time, r.Link = brief.V, brief.Time, brief.Link
	}
	return l.failure(err)
}

func (r *Result) lists() []*List {
	return []*List{&r.Programs, &r.Created, &r.Changed, &r.Deleted, &r.Hosts}
}

func (l *Log) append(r *Record) error {
	body := encodeBody(r, l.redactor)
	processLock.Lock()
	defer processLock.Unlock()
	return l.sink.append(func(prefix []byte, link Link) []byte {
		r.V, r.Time, r.Link = Version, time.Now().UTC().Truncate(time.Microsecond), link
		return appendLine(prefix, r.Time, body, link)
	}, r.Event == EventStart)
}

// Sync waits until the records appended so far are on the disk.
func (l *Log) Sync() error { return l.failure(l.sink.sync()) }

// Files returns what another process needs for Adopt, or nil for a log that
// it can open by path. They remain the Log's own.
func (l *Log) Files() []*os.File { return l.sink.files() }

// Close releases the log's descriptors.
func (l *Log) Close() error {
	processLock.Lock()
	defer processLock.Unlock()
	return l.failure(l.sink.close())
}

func isFull(err error) bool {
	return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || errors.Is(err, unix.EFBIG)
}

// failure adds the log's name and, where the cause suggests one, the remedy.
func (l *Log) failure(err error) error {
	var remedy string
	switch {
	case err == nil:
		return nil
	case isFull(err):
		remedy = "; free some space, or name another log with --audit-log"
	case errors.Is(err, unix.EPIPE):
		remedy = "; its reader has gone, so restart the log collector"
	case errors.As(err, new(unix.Errno)):
		remedy = "; name a file that can be written with --audit-log"
	}
	return fmt.Errorf("cannot write the audit log %s: %w%s", Printable(l.name), err, remedy)
}
