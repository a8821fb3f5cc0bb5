package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"slices"
	"strings"
)

// A mutant is one guard, switched off.
type mutant struct {
	name     string // the file, function and condition, which outlast a line number
	line     int
	from, to int  // the condition's bytes
	allows   bool // the refusal comes when the condition is false
}

var (
	// refusal matches a statement that refuses.
	refusal = regexp.MustCompile(`(?i)\b(deny|denial|refuse|refusal|protected|secret|outside)\w*[({]|` +
		`^return .*\b(denial|refusal|finding)\b|Finding\{|\.(EACCES|EPERM|Deny)\b`)
	// judgeResult matches the results of a function that returns a refusal, or nil.
	judgeResult = regexp.MustCompile(`^\*(\w+\.)?(Denial|Finding)$`)
	// newError matches a statement that makes an error, and does not just pass one on.
	newError = regexp.MustCompile(`^return .*\b(errors\.New\(|fmt\.Errorf\(|[eE]rr[A-Z])`)
	// checkCall matches a call whose error is a refusal.
	checkCall = regexp.MustCompile(`\b(permit|check|judge|Judge|still|verify|vet)\w*\(`)
)

// source is a parsed file of the boundary.
type source struct {
	path, text string
	positions  *token.FileSet
	tree       *ast.File
	inJudge    bool // the function being visited refuses by returning anything but nil
}

// errorsRefuse says whether the file judges a command's bytes, so that each error is a refusal.
func (s *source) errorsRefuse() bool {
	return strings.HasPrefix(s.path, "workspace/git/") || strings.Contains(s.path, "/inspect/")
}

func parseSource(path, text string) (*source, error) {
	s := &source{path: path, text: text, positions: token.NewFileSet()}
	var err error
	s.tree, err = parser.ParseFile(s.positions, path, text, parser.SkipObjectResolution)
	return s, err
}

func (s *source) offset(at token.Pos) int { return s.positions.Position(at).Offset }

func (s *source) spell(node ast.Node) string {
	return strings.Join(strings.Fields(s.text[s.offset(node.Pos()):s.offset(node.End())]), " ")
}

// guards returns each branch that leads straight to a refusal, or past one.
func (s *source) guards() (found []mutant) {
	for _, declaration := range s.tree.Decls {
		function, isFunction := declaration.(*ast.FuncDecl)
		if !isFunction {
			continue
		}
		results := function.Type.Results
		s.inJudge = results.NumFields() == 1 && judgeResult.MatchString(s.spell(results.List[0].Type))
		add := func(setup ast.Stmt, condition ast.Expr, allows bool) {
			for _, term := range reasonsToRefuse(condition, allows) {
				text := s.spell(term)
				if setup != nil {
					text = s.spell(setup) + "; " + text
				}
				found = append(found, mutant{
					name: fmt.Sprintf("%s %s: %s", s.path, function.Name.Name, text),
					line: s.positions.Position(term.Pos()).Line,
					from: s.offset(term.Pos()), to: s.offset(term.End()), allows: allows,
				})
			}
		}
		ast.Inspect(function, func(node ast.Node) bool {
			s.visit(node, add)
			return true
		})
	}
	return found
}

// reasonsToRefuse splits a condition into the terms that each lead to the refusal alone.
func reasonsToRefuse(condition ast.Expr, allows bool) []ast.Expr {
	joint := token.LOR
	if allows {
		joint = token.LAND
	}
	if both, isBinary := ast.Unparen(condition).(*ast.BinaryExpr); isBinary && both.Op == joint {
		return append(reasonsToRefuse(both.X, allows), reasonsToRefuse(both.Y, allows)...)
	}
	return []ast.Expr{condition}
}

func (s *source) visit(node ast.Node, add func(setup ast.Stmt, condition ast.Expr, allows bool)) {
	switch node := node.(type) {
	case *ast.IfStmt:
		returnsCheck := node.Init != nil && checkCall.MatchString(s.spell(node.Init)) &&
			strings.HasSuffix(s.spell(node.Cond), "err != nil")
		if returnsCheck || s.refuses(node.Body.List) {
			add(node.Init, node.Cond, false)
		}
	case *ast.SwitchStmt:
		for _, statement := range node.Body.List {
			if clause := statement.(*ast.CaseClause); node.Tag == nil && s.refuses(clause.Body) {
				for _, condition := range clause.List {
					add(nil, condition, false)
				}
			}
		}
	case *ast.BlockStmt:
		for i, statement := range node.List {
			branch, isIf := statement.(*ast.IfStmt)
			next := node.List[i+1 : min(i+2, len(node.List))]
			if isIf && s.onlyReturnsNil(branch.Body) && s.refuses(next) {
				add(branch.Init, branch.Cond, true)
			}
		}
	}
}

func (s *source) onlyReturnsNil(block *ast.BlockStmt) bool {
	return len(block.List) == 1 && s.spell(block.List[0]) == "return nil"
}

// refuses looks at the statements themselves, and not into their branches.
func (s *source) refuses(statements []ast.Stmt) bool {
	return slices.ContainsFunc(statements, func(statement ast.Stmt) bool {
		switch statement.(type) {
		case *ast.ExprStmt:
			return refusal.MatchString(s.spell(statement))
		case *ast.ReturnStmt:
			text := s.spell(statement)
			judgeRefuses := s.inJudge && text != "return nil"
			return judgeRefuses || refusal.MatchString(text) || (s.errorsRefuse() && newError.MatchString(text))
		}
		return false
	})
}

// weave returns the file with a switch round each guard. They are numbered from first.
func (s *source) weave(guards []mutant, first int) string {
	type insertion struct {
		at   int
		text string
	}
	insertions := []insertion{{s.offset(s.tree.Name.End()), `; import switched "lena-exec/test/mutate/guard"`}}
	for i, g := range guards {
		wrapper := "Refuses"
		if g.allows {
			wrapper = "Allows"
		}
		call := fmt.Sprintf("switched.%s(%d, ", wrapper, first+i)
		insertions = append(insertions, insertion{g.from, call}, insertion{g.to, ")"})
	}
	slices.SortStableFunc(insertions, func(a, b insertion) int { return b.at - a.at })
	text := s.text
	for _, next := range insertions {
		text = text[:next.at] + next.text + text[next.at:]
	}
	return text
}
