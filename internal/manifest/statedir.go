package manifest

// StateDir says where lena-exec keeps its state. It needs no workspace and no manifest.
func StateDir(o Options) string {
	s, _ := newSite(o) // only finding the workspace can fail
	return s.stateDir()
}
