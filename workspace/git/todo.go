package git

import "strings"

// disarmed starts a step of a rebase that only a sandboxed git may take. The
// user's own git stops at such a line and shows it, so `git rebase --exec` works
// inside, and leaves no command behind for `git rebase --continue` outside.
const disarmed = "sandboxed-only: "

const harmlessSteps = "pick p revert edit e reword r fixup f squash s break b label l reset t merge m " +
	"update-ref u noop drop d"

func disarmTodo(todo []byte) (stored []byte) {
	for line := range strings.Lines(string(todo)) {
		words := strings.Fields(line)
		isStep := len(words) > 0 && isLetter(words[0][0])
		if isStep && !listed(words[0], harmlessSteps) && !strings.HasPrefix(line, disarmed) {
			stored = append(stored, disarmed...)
		}
		stored = append(stored, line...)
	}
	return stored
}

// RearmTodo returns a stored todo list as the command wrote it.
func RearmTodo(stored []byte) (todo []byte) {
	for line := range strings.Lines(string(stored)) {
		todo = append(todo, strings.TrimPrefix(line, disarmed)...)
	}
	return todo
}
