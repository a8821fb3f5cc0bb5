package undo

import (
	"cmp"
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
	authors := authorsOf(journals)
	journals = slices.DeleteFunc(journals, func(j *journal) bool { return !j.sealed && j.isLive() })
	files, holds := map[author][]*version{}, map[*journal]author{}
	for _, j := range journals {
		holds[j] = commands
		for _, r := range j.records {
			v := r.version
			if v == nil || v.held == notHeld || r.op == opExpected || isDerived(r.name) {
				continue
			}
			by := authors[v.identity]
			if holds[j] = min(holds[j], by); v.held != inline {
				files[by] = append(files[by], v)
			}
		}
	}
	for _, by := range []author{commands, both, outsider} {
		if by != commands {
			p.target = max(p.target, p.store.MaxSize) // which is not given up merely for comfort
		}
		if by == outsider && p.upTo < rankWork {
			return
		} else if by != outsider {
			p.dropLargestFirst(files[by])
		}
		for _, j := range journals {
			if p.isOver() && holds[j] == by {
				p.note(j.leaveMark(authors))
			}
		}
	}
}

// dropLargestFirst values an agent's source files above what it piles up.
func (p *pruning) dropLargestFirst(files []*version) {
	slices.SortStableFunc(files, func(a, b *version) int { return int(b.size/smallFile - a.size/smallFile) })
	for _, v := range files {
		if p.isOver() && os.Remove(v.file) == nil {
			p.note(onDisk(v.size))
		}
	}
}

// author says who wrote a content.
type author int

const (
	outsider author = iota
	both            // commands changed a file from outside, of which an earlier journal has a copy
	commands
)

// authorsOf follows each file through the calls, so that a touch or a rename
// makes neither junk of the user's file, nor the user's file of junk.
func authorsOf(journals []*journal) map[identity]author {
	authors := map[identity]author{}
	for _, j := range journals {
		// Whose each file will be at the end. An editor replaces a file, so the name counts as well.
		byInode, byName, found := map[uint64]author{}, map[string]author{}, map[identity]bool{}
		for _, r := range j.records {
			v := r.version
			if !v.isRegular() || j.IsUndo {
				continue
			}
			by := authors[v.identity]
			if isSaved := (r.op == opWritten || r.op == opRemoved) && v.lost == ""; isSaved {
				by = max(by, both)
			}
			switch {
			case r.op == opRemoved:
				byName[r.name] = by
				if v.links == 1 {
					delete(byInode, v.inode) // the next new file may get its number
				}
			case r.op != opAfter:
				byInode[v.inode], found[v.identity] = by, true
			case !found[v.identity]:
				by, isOld := byInode[v.inode]
				if !isOld {
					by = cmp.Or(byName[r.name], commands)
				}
				authors[v.identity] = by
			}
		}
	}
	return authors
}

// leaveMark empties a journal, but leaves word of it, so that undoing its run is not silently partial.
// The rest of its block names the largest files that commands made, which would else pass for the user's work.
func (j *journal) leaveMark(authors map[identity]author) (freed int64) {
	if j.isMark() {
		return 0
	}
	text := (&record{op: opRun, name: j.RunID}).appendTo([]byte(formatLine))
	text = (&record{op: opPruned}).appendTo(text)
	seal := (&record{op: opSealed, time: j.end}).appendTo(nil)
	made := slices.DeleteFunc(slices.Clone(j.records), func(r record) bool {
		return r.op != opAfter || !r.version.isRegular() || authors[r.version.identity] != commands || isDerived(r.name)
	})
	slices.SortFunc(made, func(a, b record) int { return cmp.Compare(b.version.size, a.version.size) })
	for _, r := range made {
		r.version = &version{stamp: r.version.stamp, mode: r.version.mode, held: notHeld}
		longer := r.appendTo(text)
		if len(longer)+len(seal) > blockSize {
			break
		}
		text = longer
	}
	text = append(text, seal...)
	freed = removeJournal(j.base)
	_ = os.WriteFile(j.base+journalSuffix, text, 0o600)
	return freed - blockSize
}

func (j *journal) isMark() bool { return len(j.records) > 0 && j.records[0].op == opPruned }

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
