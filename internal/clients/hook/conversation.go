package hook

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"lena-exec/internal/manifest"
	"lena-exec/internal/pipeline/wrapper"
)

// isConversationFile reports whether path is one that the client keeps outside
// the workspace and tells the model to use: this conversation's long or
// background output, to read, or its plan.
func (j judge) isConversationFile(tool, path string) bool {
	outputs, plans := j.conversationDirs()
	if liesIn(path, plans) && filepath.Ext(path) == ".md" {
		return true
	}
	return tool == manifest.ReadFile && liesIn(path, outputs...)
}

func (j judge) conversationDirs() (outputs []string, plans string) {
	env, home, session := j.Session.Env, j.Session.Paths.Home(), j.call.session
	if !filepath.IsLocal(session) {
		return nil, ""
	}
	transcripts := filepath.Dir(j.call.envelope.text("transcript_path"))
	switch j.client {
	case Claude:
		outputs = []string{filepath.Join(transcripts, session, "tool-results")}
		for _, temp := range wrapper.TempDirs(env) {
			project := filepath.Join(temp, "claude-"+strconv.Itoa(os.Getuid()), filepath.Base(transcripts))
			outputs = append(outputs, filepath.Join(project, session, "tasks"))
		}
		if j.call.envelope.text("permission_mode") == "plan" {
			plans = filepath.Join(wrapper.ClaudeHome(env, home), "plans")
		}
	case Gemini:
		project := filepath.Dir(transcripts)
		outputs = []string{filepath.Join(project, "tool-outputs", "session-"+session)}
		plans = filepath.Join(project, session, "plans")
	}
	return outputs, plans
}

// liesIn reports whether path is an entry of one of dirs, and no symlink.
func liesIn(path string, dirs ...string) bool {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return false
	}
	for _, dir := range dirs {
		if name, ok := strings.CutPrefix(path, dir+"/"); ok && filepath.IsAbs(dir) && !strings.Contains(name, "/") {
			return true
		}
	}
	return false
}
