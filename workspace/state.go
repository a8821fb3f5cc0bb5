package workspace

// StateDir returns the directory that calls on this workspace share.
func (p *Policy) StateDir() string { return p.spec.State }

// CommonGitDir returns the workspace's repository if that lies outside it, as a linked worktree's does, or "".
func (p *Policy) CommonGitDir() string { return p.commonGitDir() }
