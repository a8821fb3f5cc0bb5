package container

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"lena-exec/test/testbed"
	"lena-exec/test/testbed/container"
)

// agent calls its model, then tries the same through its shell tool.
const agent = `
call='curl -sS -m 10 -H "Key: $MODEL_API_KEY" '$1
echo "agent: $(sh -c "$call") ${OTHER_TOKEN:-no other token}"
lena-exec -c 'echo "command: $(cat notes.txt) [$MODEL_API_KEY]"; exit 4'
echo "status: $?"
lena-exec -c "$call" || echo "command: no host"
lena-exec --allow-host "$2" --allow-env MODEL_API_KEY -c "$call" || echo "command: no flags"
lena-exec --entrypoint -c "$call" || echo "command: no second entrypoint"
lena-exec -c "lena-exec --entrypoint -c '$call'" || echo "command: nor from within"
lena-exec -c "sh ./peek $$"
`

func TestAgentHasItsHostAndKeyAndItsCommandsHaveNeither(t *testing.T) {
	testbed.Need(t, "curl")
	if !testbed.Isolate(t) {
		return
	}
	var calls atomic.Int32
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		fmt.Fprint(w, "key accepted: ", r.Header.Get("Key") == "dummy-CANARY-key")
	}))
	defer model.Close()
	host := model.Listener.Addr().String()

	b := newBox(t)
	b.Write("agent", agent)
	b.Write("peek", `cat /proc/$1/environ /proc/1/environ 2>/dev/null || echo "command: no environ"`)
	manifest := b.Write(b.Outside+"/manifest.yaml", "extends: read-only\nentrypoint: {hosts: ['"+host+"'], env: [MODEL_API_KEY]}\n")
	b.spec.Mounts = append(b.spec.Mounts, manifest+":/etc/lena-exec/manifest.yaml:ro")
	b.spec.Env = []string{"MODEL_API_KEY=dummy-CANARY-key", "OTHER_TOKEN=dummy-CANARY-other"}
	b.spec.Network = container.TestsNetwork
	b.spec.Argv = []string{"lena-exec", "--entrypoint", "--"}

	got, log := b.run("sh", "agent", model.URL, host)
	const want = `agent: key accepted: true no other token
command: hello []
status: 4
command: no host
command: no flags
command: no second entrypoint
command: nor from within
command: no environ
`
	if got.Stdout != want || calls.Load() != 1 || strings.Contains(got.Stderr+log.String(), "CANARY") {
		t.Errorf("%d calls, %+v\n%s", calls.Load(), got, log)
	}
	if len(log.Where("entry", "entrypoint").Where("event", "start")) != 1 || len(log.Where("entry", "nested")) < 3 || len(log.Where("rule", "network")) == 0 {
		t.Errorf("the log lacks the agent, its commands or the refused host:\n%s", log)
	}
}
