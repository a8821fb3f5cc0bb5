package broker

import (
	"bytes"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sys/unix"

	"lena-exec/workspace"
)

// pnpm records its store in node_modules, and refuses to work there with another.
// Commands must not write to the user's store, which other projects trust. So the
// record on disk names the user's store, and pnpm in the sandbox is shown its own.
const pnpmRecord = "/node_modules/.modules.yaml"

// recordedStore returns the record's text, and its store without the version at the end.
func recordedStore(e *workspace.Entry) (text []byte, store string) {
	const maxSize = 16 << 20
	var record struct {
		StoreDir string `yaml:"storeDir"`
	}
	text, err := e.Content(maxSize)
	if err != nil || yaml.Unmarshal(text, &record) != nil || !path.IsAbs(record.StoreDir) {
		return nil, ""
	}
	return text, path.Dir(record.StoreDir)
}

func withStore(text []byte, from, to string) []byte {
	before, after, _ := bytes.Cut(text, []byte("storeDir"))
	after = bytes.Replace(after, []byte(from+"/"), []byte(to+"/"), 1)
	return bytes.Join([][]byte{before, after}, []byte("storeDir"))
}

func pnpmsOwnStore(r *request, e *workspace.Entry, denial *workspace.Denial) ([]byte, bool) {
	if denial != nil || !strings.HasSuffix(e.Path, pnpmRecord) {
		return nil, false
	}
	ours, _ := r.broker.User.PnpmStores()
	text, store := recordedStore(e)
	argv := r.arguments()
	isPnpm := strings.Contains(strings.Join(argv[:min(2, len(argv))], " "), "pnpm") // a copy must get the file as it is
	if ours == "" || store == "" || !isPnpm || r.program() == "cp" {
		return nil, false
	}
	if r.broker.Paths.Check(workspace.Process, workspace.Write, store) == nil {
		return nil, false // such as a store inside the project
	}
	r.broker.User.NotePnpmRecord(e.Path, store)
	return withStore(text, store, ours), true
}

// notePnpmRecord is told of each change.
func (b *Broker) notePnpmRecord(c *Change) {
	if strings.HasSuffix(c.Entry.Path, pnpmRecord) {
		b.User.NotePnpmRecord(c.Entry.Path, "")
	}
}

// RestorePnpmRecords puts the user's store into the records that pnpm has written.
func (b *Broker) RestorePnpmRecords() {
	for file, earlier := range b.User.PnpmRecords() {
		if unlock, err := b.Paths.LockNames(); err == nil {
			b.restorePnpmRecord(file, earlier)
			unlock()
		}
	}
}

// restorePnpmRecord gives up in silence, since pnpm itself tells the user of a wrong store.
func (b *Broker) restorePnpmRecord(file, earlier string) {
	e, err := workspace.LocateOwn(file, workspace.MayBeAbsent)
	if err != nil {
		return
	}
	defer e.Close()
	may := func(access workspace.Access) bool { return b.Paths.Decide(workspace.Process, access, e) == nil }
	if e.Path != file || e.Type() != unix.S_IFREG || !may(workspace.Read) || !may(workspace.Write) {
		return
	}
	ours, users := b.User.PnpmStores()
	if earlier != "" && earlier != ours {
		users = earlier // better than our guess
	}
	if text, store := recordedStore(e); ours != "" && store == ours {
		_ = b.apply(replaceWithCopy(e, e, withStore(text, ours, users)))
	}
}
