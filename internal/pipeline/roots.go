package pipeline

import (
	"slices"
	"strings"

	"lena-exec/internal/host/settings"
	"lena-exec/internal/sandbox"
)

// addUsersRoots lets a company's CA keep working where a tool's settings name
// it, and no variable does: the relay trusts it, and adds its own root to it.
func addUsersRoots(job *sandbox.Job) {
	if !job.Network.Watches() {
		return
	}
	for _, file := range job.User.Files {
		if file.Format == settings.Certificates {
			job.Terminate.Bundles = append(slices.Clip(job.Terminate.Bundles), file.Path)
			job.Terminate.ServerRoots += file.Text + "\n" // the supervisor may not read it
		}
	}
	if job.Paths.Git == nil {
		return
	}
	for _, file := range job.Paths.Git.Needed {
		if strings.HasSuffix(file, ".pem") || strings.HasSuffix(file, ".crt") || strings.HasSuffix(file, ".cer") {
			job.Terminate.Bundles = append(slices.Clip(job.Terminate.Bundles), file)
		}
	}
}
