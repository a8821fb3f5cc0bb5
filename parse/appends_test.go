package parse

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAppendsGiveWhatBashGives(t *testing.T) {
	for _, script := range []string{
		strings.Repeat("a+=(x)\n", 20_000) + `echo "${a[@]}"`,
		strings.Repeat("s+=word\n", 20_000) + `echo "$s"`,
		`a+=(1); a+=(2); a+=(3); (a+=(lost)); b=("${a[@]}"); a+=(4); b+=(5); echo "${a[@]}" "${b[@]}"`,
		`s+=1; s+=2; (s+=lost); t=$s; s+=3; t+=4; echo $s $t`,
	} {
		bash := exec.Command("bash")
		bash.Stdin = strings.NewReader(script)
		want, err := bash.Output()
		if err != nil {
			t.Fatal(err)
		}
		model, err := Script(Context{Dir: "/"}, script)
		if err != nil {
			t.Fatalf("%.40q: %v", script, err)
		}
		if got := strings.Join(model.Commands[len(model.Commands)-1].Args, " ") + "\n"; got != string(want) {
			t.Errorf("%.40q: got %.60q, want %.60q", script, got, want)
		}
	}
}
