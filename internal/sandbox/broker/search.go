package broker

import (
	"sync"

	"lena-exec/rules"
	"lena-exec/seccomp"
	"lena-exec/workspace"
)

// ForeseeRead judges an open of the regular file e that a program has yet to make, as openExisting
// would. With needsBroker, the answer would be neither the file itself nor a refusal.
func (b *Broker) ForeseeRead(program string, e *workspace.Entry) (denial *workspace.Denial, needsBroker bool) {
	r := b.foreseen(program)
	defer foreseenRequests.Put(r)
	denial = r.judgeRead(e)
	_, isOwn := e.OwnContent()
	_, hasStandIn := r.standIn(e, denial)
	isHiddenStream := denial != nil && b.streamOf(e) != nil
	return denial, isOwn || hasStandIn || isHiddenStream
}

// ReportWithheld tells of a file that the kernel refuses a program, in the words that an open would get.
func (b *Broker) ReportWithheld(program string, denial *workspace.Denial) {
	refusal := b.pathRefusal("read", denial)
	refusal.Decision, refusal.Program = rules.Deny, program
	b.Refused(refusal)
}

// foreseenRequests spares a walk two allocations for each file.
var foreseenRequests sync.Pool

// foreseen returns a request that has a program's name, and no caller.
func (b *Broker) foreseen(program string) *request {
	r, found := foreseenRequests.Get().(*request)
	if !found {
		r = &request{Call: &seccomp.Call{}}
	}
	*r = request{Call: r.Call, broker: b, foreseenProgram: program}
	return r
}
