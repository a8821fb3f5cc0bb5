package parse

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// outcome is what a command's exit status tells the code after it.
type outcome struct {
	ifOK, ifFailed string // the downloads whose checksum has then matched
	fails          bool   // it never succeeds
	exits          bool   // it never returns
}

func (in *interpreter) statements(stmts []*syntax.Stmt) (last outcome) {
	exits := false
	for _, stmt := range stmts {
		last = in.statement(stmt)
		exits = exits || last.exits
	}
	last.exits = exits
	return last
}

func (in *interpreter) statement(stmt *syntax.Stmt) (result outcome) {
	if stmt == nil {
		return result
	}
	in.descend()
	defer in.ascend()
	switch {
	case stmt.Background:
		in.subshell(func() { in.redirected(stmt) })
	case stmt.Negated:
		inner := in.condition(func() outcome { return in.redirected(stmt) })
		result.ifOK, result.ifFailed = inner.ifFailed, inner.ifOK
	default:
		result = in.redirected(stmt)
		if list, ok := stmt.Cmd.(*syntax.BinaryCmd); (!ok || isPipe(list)) && in.conditions == 0 &&
			in.get(errexitKey) == "on" {
			in.vouch(result.ifOK)
			result.exits = result.exits || result.fails
		}
	}
	return result
}

func (in *interpreter) condition(test func() outcome) outcome {
	in.conditions++
	defer func() { in.conditions-- }()
	return test()
}

// redirected runs a statement's command under its redirections.
func (in *interpreter) redirected(stmt *syntax.Stmt) (result outcome) {
	in.spendCommand()
	fds, sinks := in.fds, len(in.sinks)
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		// Bash forms a command's words before it redirects.
		args := in.fields(call.Args)
		span := in.spanOf(call)
		in.redirect(stmt.Redirs, span)
		in.span = span
		result = in.call(call.Assigns, args)
		if len(args) == 1 && args[0] == "exec" {
			fds = in.fds
		}
	} else {
		in.redirect(stmt.Redirs, Span{})
		result = in.compound(stmt.Cmd)
		if len(stmt.Redirs) == 0 {
			fds = in.fds // it may hold an exec
		}
	}
	in.fds = fds
	in.drainSinks(sinks)
	return result
}

func (in *interpreter) compound(cmd syntax.Command) (result outcome) {
	switch cmd := cmd.(type) {
	case *syntax.BinaryCmd:
		if isPipe(cmd) {
			return in.pipeline(cmd)
		}
		return in.list(cmd)
	case *syntax.Block:
		return in.statements(cmd.Stmts)
	case *syntax.Subshell:
		verified := in.verified
		in.subshell(func() { result = in.statements(cmd.Stmts) })
		result.exits, in.verified = false, verified
	case *syntax.IfClause:
		return in.ifClause(cmd)
	case *syntax.CaseClause:
		in.caseClause(cmd)
	case *syntax.WhileClause:
		// A second round sees what the first has downloaded.
		round := func() {
			in.condition(func() outcome { return in.statements(cmd.Cond) })
			in.maybe(cmd.Do)
		}
		before := in.downloaded
		if round(); in.downloaded != before && in.mayUnroll() {
			round()
		}
	case *syntax.ForClause:
		in.forClause(cmd)
	case *syntax.FuncDecl:
		if cmd.Name != nil {
			in.bind(functionKey+cmd.Name.Value, binding{function: &function{cmd.Body, in.src}})
		}
	case *syntax.DeclClause:
		in.declare(cmd)
	case *syntax.TestClause:
		return in.test(cmd.X)
	case *syntax.ArithmCmd:
		in.arithmetic(cmd.X)
	case *syntax.LetClause:
		in.arithmetic(cmd.Exprs...)
	case *syntax.TimeClause:
		return in.statement(cmd.Stmt)
	case *syntax.CoprocClause:
		output := new(stream)
		in.subshell(func() {
			in.fds[0], in.fds[1] = nil, output
			in.statement(cmd.Stmt)
		})
		in.fds[namedDescriptor] = output
		in.set("COPROC", namedDescriptorText)
	}
	return result
}

func isPipe(cmd *syntax.BinaryCmd) bool { return cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll }

// chain flattens a pipeline or a list, which may be too long to recurse over.
func chain(last *syntax.BinaryCmd) (first *syntax.Stmt, links []*syntax.BinaryCmd) {
	for cmd := last; ; {
		links = append(links, cmd)
		next, ok := cmd.X.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(next) != isPipe(last) || cmd.X.Negated || len(cmd.X.Redirs) > 0 {
			slices.Reverse(links)
			return cmd.X, links
		}
		cmd = next
	}
}

func (in *interpreter) pipeline(cmd *syntax.BinaryCmd) (result outcome) {
	stage, links := chain(cmd)
	input := in.fds[0]
	runStage := func(output *stream) {
		in.subshell(func() {
			in.fds[0], in.fds[1] = input, output
			result = in.condition(func() outcome { return in.statement(stage) })
		})
		input = output
	}
	for _, link := range links {
		runStage(new(stream))
		stage = link.Y
	}
	runStage(in.fds[1])
	result.exits = false
	return result
}

func (in *interpreter) list(cmd *syntax.BinaryCmd) outcome {
	first, links := chain(cmd)
	result := in.condition(func() outcome { return in.statement(first) })
	for i, link := range links {
		next := func() outcome { return in.statement(link.Y) }
		if i < len(links)-1 {
			next = func() outcome { return in.condition(func() outcome { return in.statement(link.Y) }) }
		}
		if link.Op == syntax.AndStmt {
			result = in.and(result, next)
		} else {
			result = in.or(result, next)
		}
	}
	return result
}

func (in *interpreter) and(left outcome, next func() outcome) outcome {
	verified := in.verified
	in.vouch(left.ifOK)
	right := next()
	in.verified = verified
	if right.exits {
		in.vouch(left.ifFailed)
	}
	return outcome{ifOK: in.addTraces(left.ifOK, right.ifOK), fails: left.fails || right.fails}
}

func (in *interpreter) or(left outcome, next func() outcome) outcome {
	right, changes := in.branch(left.ifFailed, next)
	in.merge(changes)
	switch {
	case right.exits:
		in.vouch(left.ifOK)
		return outcome{ifOK: left.ifOK}
	case right.fails || right.ifOK == left.ifOK:
		return outcome{ifOK: left.ifOK}
	}
	return outcome{}
}

func (in *interpreter) ifClause(clause *syntax.IfClause) outcome {
	var changes []change
	var failed string // vouched for by the tests that failed
	var survivors []string
	for ; clause != nil; clause = clause.Else {
		test := in.condition(func() outcome { return in.statements(clause.Cond) })
		verified := in.addTraces(failed, test.ifOK)
		body, changed := in.branch(verified, func() outcome { return in.statements(clause.Then) })
		changes = append(changes, changed...)
		if !body.exits {
			survivors = append(survivors, verified)
		}
		failed = in.addTraces(failed, test.ifFailed)
		if clause.Else == nil && len(clause.Cond) > 0 {
			survivors = append(survivors, failed)
		}
	}
	in.merge(changes)
	if len(survivors) == 1 {
		in.vouch(survivors[0])
	}
	return outcome{exits: len(survivors) == 0}
}

func (in *interpreter) caseClause(clause *syntax.CaseClause) {
	in.text(clause.Word)
	var changes []change
	for _, item := range clause.Items {
		for _, pattern := range item.Patterns {
			in.text(pattern)
		}
		_, changed := in.branch("", func() outcome { return in.statements(item.Stmts) })
		changes = append(changes, changed...)
	}
	in.merge(changes)
}

func (in *interpreter) maybe(stmts []*syntax.Stmt) {
	_, changes := in.branch("", func() outcome { return outcome{fails: in.statements(stmts).fails} })
	in.merge(changes)
}

// unrollBudget is how many commands may have been walked for a loop still to
// be followed item by item. After that one round stands for all the rest.
const unrollBudget = 2000

func (in *interpreter) mayUnroll() bool { return in.rounds-in.left.commands < unrollBudget }

func (in *interpreter) forClause(clause *syntax.ForClause) {
	loop, ok := clause.Loop.(*syntax.WordIter)
	if !ok {
		if loop, ok := clause.Loop.(*syntax.CStyleLoop); ok {
			in.arithmetic(loop.Init, loop.Cond, loop.Post)
		}
		in.maybe(clause.Do)
		return
	}
	items := in.bindings[paramsKey].values
	if loop.InPos.IsValid() {
		items = in.fields(loop.Items)
	}
	picks := slices.ContainsFunc(clause.Do, func(stmt *syntax.Stmt) bool {
		_, simple := stmt.Cmd.(*syntax.CallExpr)
		return !simple
	})
	in.eachItem(items, func(item string) {
		// A glob stands for all its matches, unless the body may choose among them.
		if picks && in.model.patterns[item] && strings.HasSuffix(strings.TrimSuffix(item, "/"), "*") {
			item = item[:strings.LastIndexByte(item, '*')] + in.fresh()
		}
		in.set(loop.Name.Value, item)
		in.statements(clause.Do)
	})
}

func (in *interpreter) eachItem(items []string, round func(item string)) {
	for i, item := range items {
		if i < len(items)-1 && !in.mayUnroll() {
			round(in.derive(strings.Join(items[i:], "")))
			return
		}
		round(item)
	}
}

// arithmetic walks expressions for their substitutions and assignments. It
// keeps a stack of its own, because a long sum is a deep tree.
func (in *interpreter) arithmetic(exprs ...syntax.ArithmExpr) {
	assigned := func(target syntax.ArithmExpr) {
		if word, ok := target.(*syntax.Word); ok && syntax.ValidName(word.Lit()) {
			in.set(word.Lit(), in.fresh())
		}
	}
	for stack := slices.Clone(exprs); len(stack) > 0; {
		in.spendSteps(1)
		expr := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		switch expr := expr.(type) {
		case *syntax.Word:
			in.text(expr)
		case *syntax.ParenArithm:
			stack = append(stack, expr.X)
		case *syntax.UnaryArithm:
			if expr.Op == syntax.Inc || expr.Op == syntax.Dec {
				assigned(expr.X)
			}
			stack = append(stack, expr.X)
		case *syntax.BinaryArithm:
			if op := expr.Op.String(); strings.HasSuffix(op, "=") && !OneOf(op, "== != <= >=") {
				assigned(expr.X)
			}
			stack = append(stack, expr.X, expr.Y)
		}
	}
}
