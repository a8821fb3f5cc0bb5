package workspace

import (
	"fmt"
	"os"
	"testing"
)

func TestLostClaimsGoAFewAtATime(t *testing.T) {
	const lost = 1000
	p := New(Spec{State: t.TempDir()})
	for i := range lost {
		if err := p.writeClaim(fmt.Sprintf("%s/1-%x-1234567890abcdef", p.claimsDir(), i), "/absent"); err != nil {
			t.Fatal(err)
		}
	}
	left := func() int {
		claims, _ := os.ReadDir(p.claimsDir())
		return len(claims)
	}
	if p.ForgetLostClaims(1); left() == lost || left() < lost-300 {
		t.Errorf("one call leaves %d of %d", left(), lost)
	}
	for range 10 {
		p.ForgetLostClaims(1)
	}
	if left() != 0 {
		t.Errorf("eleven calls leave %d", left())
	}
}
