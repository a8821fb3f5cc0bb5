package relay

import (
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func TestALongAnswerIsWholeOrMarked(t *testing.T) {
	text := strings.Repeat("k", 700)
	question := dnsmessage.Question{Name: dnsmessage.MustNewName("a.test."), Type: dnsmessage.TypeTXT}
	unpack := func(room int) (answer dnsmessage.Message) {
		if err := answer.Unpack(packAnswer(dnsmessage.Header{}, question, records{textRecord(text)}, room)); err != nil {
			t.Fatal(err)
		}
		return answer
	}
	if cut := unpack(maxPlainAnswer); !cut.Truncated || len(cut.Answers) != 0 {
		t.Errorf("with too little room: %+v", cut)
	}
	whole := unpack(1232)
	if whole.Truncated || strings.Join(whole.Answers[0].Body.(*dnsmessage.TXTResource).TXT, "") != text {
		t.Errorf("with room: %+v", whole)
	}
}
