package structure

import (
	"go/ast"
	"go/token"
	"testing"
)

func TestConditionsReadAtFirstSight(t *testing.T) {
	const mostTerms = 4
	eachProductFile(t, func(_ string, file *ast.File, positions *token.FileSet) {
		ast.Inspect(file, func(node ast.Node) bool {
			condition, isBinary := node.(*ast.BinaryExpr)
			if !isBinary {
				return true
			}
			if condition.Op == token.LOR && (isAnd(condition.X) || isAnd(condition.Y)) {
				t.Errorf("%s: && meets || without parentheses", positions.Position(condition.Pos()))
			}
			if count := terms(condition); count > mostTerms {
				t.Errorf("%s: %d terms in one condition; name some", positions.Position(condition.Pos()), count)
				return false
			}
			return true
		})
	})
}

func isAnd(expression ast.Expr) bool {
	binary, isBinary := expression.(*ast.BinaryExpr)
	return isBinary && binary.Op == token.LAND
}

func terms(expression ast.Expr) int {
	binary, isBinary := ast.Unparen(expression).(*ast.BinaryExpr)
	if !isBinary || (binary.Op != token.LAND && binary.Op != token.LOR) {
		return 1
	}
	return terms(binary.X) + terms(binary.Y)
}
