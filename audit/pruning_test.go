package audit

import "testing"

func TestALogVerifiesWhileOldFilesAreDeleted(t *testing.T) {
	path := scratchLog(t)
	log := openLog(t, Config{Path: path, RotateBytes: 2 << 10, Keep: 2})
	must(t, log.Append(start("first")))
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		for {
			select {
			case <-stop:
				stopped <- nil
				return
			default:
				if err := log.Append(start("more")); err != nil {
					<-stop
					stopped <- err
					return
				}
			}
		}
	}()
	defer func() { close(stop); must(t, <-stopped) }()
	for range 1000 {
		s, err := OpenSnapshot(path)
		must(t, err)
		v, err := s.Verify(VerifyOptions{})
		must(t, s.Close())
		must(t, err)
		if !v.Intact() {
			t.Fatalf("%+v", v.Findings)
		}
	}
}
