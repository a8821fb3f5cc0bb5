package check

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"lena-exec/rules"
)

func answers(t *testing.T, input string) (got []string) {
	t.Helper()
	var output bytes.Buffer
	if err := Rows(strings.NewReader(input), &output, func(s string) rules.Verdict { return rules.Judge{}.Script(s) }); err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(output.Bytes()) {
		var r row
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatal(err)
		}
		got = append(got, string(r.Decision)+" "+r.Rule)
	}
	return got
}

func TestEachRowGetsOneAnswer(t *testing.T) {
	input := "\ufeff{\"cmd\":\"ls\",\"id\":1}\r\n\r\n{\"cmd\":\"sudo id\"}\nnot json\n{}\n{\"cmd\":3}\n{\"cmd\":\"\"}\n" +
		strings.Repeat("x", maxRow+1) + "\n{\"cmd\":\"echo '\"}\n{\"cmd\":\"git push -f\"}"
	want := []string{"allow ", "deny privileged", "deny syntax", "deny syntax", "deny syntax", "allow ", "deny limit", "deny syntax", "ask high-impact"}
	if got := answers(t, input); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzRows(f *testing.F) {
	f.Add("{\"cmd\":\"ls\"}\n\n[")
	f.Fuzz(func(t *testing.T, input string) {
		if got := answers(t, input); len(got) > strings.Count(input, "\n")+1 {
			t.Errorf("%d answers", len(got))
		}
	})
}
