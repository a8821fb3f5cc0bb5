//go:build clients

package clients

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"lena-exec/test/testbed/terminal"
)

func (s *session) wireGate() string {
	return s.wire("--manifest", s.Write(s.Outside+"/manifest.yaml", "rules:\n  gate: {program: mkdir, decision: ask}\n"))
}

func (s *session) has(name string) bool {
	_, err := os.Stat(s.Path(name))
	return err == nil
}

// Even a client that was told to approve everything must not answer for the person.
func TestAskWithNobodyThereIsARefusal(t *testing.T) {
	each(t, func(s *session) {
		launch := s.wireGate()
		if s.client.name == "claude" {
			s.Setenv("IS_SANDBOX", "1") // or it refuses the flag to root
			launch += " --dangerously-skip-permissions"
		}
		results, _ := s.converse(launch, s.client.shell("mkdir made"))
		if s.has("made") || len(s.Log().Where("rule", "gate")) == 0 {
			s.t.Errorf("%q\n%s", results, s.Log())
		}
	})
}

// The person's answers go through the channel that the Agent SDK uses for prompts.
func TestAnswerAtClaudesPrompt(t *testing.T) {
	with(t, []client{claude()}, func(s *session) {
		s.model(s.client.shell("mkdir yes"), s.client.shell("mkdir no"))
		cmd := s.Command("bash", "-c", s.wireGate()+
			" --allowedTools Bash -p --verbose --input-format stream-json --output-format stream-json --permission-prompt-tool stdio")
		in, _ := cmd.StdinPipe() // these fail only on a command that has started
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			s.t.Fatal(err)
		}
		fmt.Fprintln(in, encode(object{"type": "user", "message": object{"role": "user", "content": "go"}}))
		answers := []object{{"behavior": "allow"}, {"behavior": "deny", "message": "no"}}
		for events := json.NewDecoder(out); ; {
			var event struct {
				Type string
				ID   string `json:"request_id"`
			}
			if err := events.Decode(&event); err != nil || event.Type == "result" {
				break
			}
			if event.Type == "control_request" && len(answers) > 0 {
				fmt.Fprintln(in, encode(object{"type": "control_response", "response": object{"subtype": "success", "request_id": event.ID, "response": answers[0]}}))
				answers = answers[1:]
			}
		}
		in.Close()
		if err := cmd.Wait(); err != nil || len(answers) > 0 || !s.has("yes") || s.has("no") {
			s.t.Errorf("%v, %d not asked\n%s", err, len(answers), s.Log())
		}
	})
}

func TestAnswerAtGeminisPrompt(t *testing.T) {
	with(t, []client{gemini()}, func(s *session) {
		s.model(s.client.shell("mkdir yes"))
		s.Setenv("TERM", "xterm-256color")
		term := terminal.Start(s.t, s.Command("bash", "-c", s.wireGate()+" -m gemini-2.5-flash --yolo -i go"))
		shown := term.Expect("Allow once")
		time.Sleep(time.Second) // it ignores keys that come with the prompt
		if s.has("yes") || !strings.Contains(shown, "lena-exec asks") {
			s.t.Fatalf("before the answer: %s", shown)
		}
		term.Type("\r")
		term.Expect("done")
		if !s.has("yes") {
			s.t.Errorf("after the answer:\n%s", s.Log())
		}
	})
}
