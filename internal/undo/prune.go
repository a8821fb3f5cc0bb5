package undo

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// rank is the order in which things are given up. Within a rank, the oldest go first.
type rank int

const (
	rankDerived  rank = iota // dependencies and build output
	rankCommands             // contents that commands wrote, and journals that hold nothing else
	rankWork                 // contents that came from outside
)

// Prune removes what is older than Keep, and then what it must to fit MaxSize. It returns the bytes freed.
func (s Store) Prune() (freed int64, err error) {
	p := pruning{store: s, target: s.comfortableSize(), upTo: rankWork, onlyIfOver: true}
	if _, err = s.updateUsage(p.run); os.IsNotExist(err) {
		return 0, nil
	}
	s.keepReserve()
	return p.freed, err
}

// comfortableSize leaves room, so that a full store is not pruned in every call.
func (s Store) comfortableSize() int64 { return s.MaxSize - s.MaxSize/8 }

type pruning struct {
	store      Store
	target     int64
	upTo       rank
	onlyIfOver bool   // leave a store that is within MaxSize
	own        string // a journal that is being written, whose derived files may go
	size       int64
	freed      int64
}

func (p *pruning) run(u *usage) {
	defer func() { u.bytes, u.pruned = p.size, time.Now().UnixNano() }()
	journals, _ := listJournals(p.store.Dir)
	journals = slices.DeleteFunc(journals, func(j *journal) bool {
		info, err := os.Stat(j.base + journalSuffix)
		if err == nil && time.Since(info.ModTime()) > p.store.Keep && !j.isLive() {
			p.freed += removeJournal(j.base)
			return true
		}
		p.size += sizeOf(j.base+journalSuffix) + sizeOf(j.base+filesSuffix) + sizeOf(j.base+derivedSuffix)
		return false
	})
	if p.onlyIfOver && p.size <= p.store.MaxSize {
		return
	}
	for _, j := range journals {
		if p.isOver() && (j.base == p.own || !j.isLive()) {
			p.note(emptyFolder(j.base + derivedSuffix))
		}
	}
	if p.isOver() && p.upTo >= rankCommands {
		p.dropContents(journals)
	}
}

func (p *pruning) isOver() bool     { return p.size > p.target }
func (p *pruning) note(freed int64) { p.size, p.freed = p.size-freed, p.freed+freed }

func (p *pruning) dropContents(journals []*journal) {
	journals = slices.DeleteFunc(journals, func(j *journal) bool { return j.read(false) != nil })
	fromCommands := writtenByCommands(journals)
	journals = slices.DeleteFunc(journals, func(j *journal) bool { return !j.sealed && j.isLive() })
	var junk []*version
	holdsWork := map[*journal]bool{}
	for _, j := range journals {
		for _, r := range j.records {
			switch v := r.version; {
			case v == nil || v.held == notHeld || isDerived(r.name):
			case !fromCommands[v.identity] && r.op != opExpected:
				holdsWork[j] = true
			case v.held != inline:
				junk = append(junk, v)
			}
		}
	}
	// The largest first: an agent's own source files are worth more than what it piles up.
	slices.SortStableFunc(junk, func(a, b *version) int { return int(b.size/smallFile - a.size/smallFile) })
	for _, v := range junk {
		if p.isOver() && os.Remove(v.file) == nil {
			p.note(onDisk(v.size))
		}
	}
	for _, j := range journals {
		if p.isOver() && !holdsWork[j] {
			p.note(j.leaveMark())
		}
	}
	for _, j := range journals {
		if p.upTo == rankWork && p.size > p.store.MaxSize && holdsWork[j] {
			p.note(j.leaveMark())
		}
	}
}

// writtenByCommands returns the contents that some call left behind. An earlier
// journal has what each of them replaced, so losing one loses nothing of the user's.
func writtenByCommands(journals []*journal) map[identity]bool {
	written := map[identity]bool{}
	for _, j := range journals {
		// By inode, the files from outside that the call moved, touched or opened in vain, and so has no copy of.
		unsaved, opened := map[uint64]bool{}, map[identity]bool{}
		for _, r := range j.records {
			switch v := r.version; {
			case !v.isRegular() || j.IsUndo:
			case r.op == opAfter:
				written[v.identity] = written[v.identity] || (!unsaved[v.inode] && !opened[v.identity])
			case r.op == opWritten && v.lost == "":
				unsaved[v.inode], opened[v.identity] = false, true
			case r.op == opRemoved:
				unsaved[v.inode] = unsaved[v.inode] && v.links > 1 // else the next new file may get its number
			case !written[v.identity]:
				unsaved[v.inode] = true
			}
		}
	}
	return written
}

// leaveMark empties a journal, but leaves word of it, so that undoing its run is not silently partial.
func (j *journal) leaveMark() (freed int64) {
	if len(j.records) == 1 && j.records[0].op == opPruned {
		return 0
	}
	text := []byte(formatLine)
	for _, r := range []record{{op: opRun, name: j.RunID}, {op: opPruned}, {op: opSealed, time: j.end}} {
		text = r.appendTo(text)
	}
	freed = removeJournal(j.base)
	_ = os.WriteFile(j.base+journalSuffix, text, 0o600)
	return freed - blockSize
}

func removeJournal(base string) (freed int64) {
	for _, suffix := range []string{filesSuffix, derivedSuffix} {
		freed += emptyFolder(base + suffix)
		if unix.Rmdir(base+suffix) == nil {
			freed += blockSize
		}
	}
	freed += sizeOf(base + journalSuffix)
	_ = os.Remove(base + journalSuffix)
	return freed
}

func emptyFolder(folder string) (freed int64) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		name := folder + "/" + entry.Name()
		if size := sizeOf(name); os.Remove(name) == nil {
			freed += size
		}
	}
	return freed
}

// sizeOf measures a file, or one of the store's folders.
func sizeOf(name string) int64 {
	info, err := os.Lstat(name)
	if err != nil {
		return 0
	}
	if !info.IsDir() {
		return onDisk(info.Size())
	}
	size := int64(blockSize)
	entries, _ := os.ReadDir(name)
	for _, entry := range entries {
		size += sizeOf(name + "/" + entry.Name())
	}
	return size
}
