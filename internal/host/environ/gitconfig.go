package environ

import (
	"slices"
	"strconv"
	"strings"

	"lena-exec/audit/redact"
)

// closeGitConfigGaps treats GIT_CONFIG_KEY_n and GIT_CONFIG_VALUE_n as a pair
// and renumbers those that remain: git refuses to run if one is missing.
func closeGitConfigGaps(spec Spec, kept, env []string, withheld map[string]string) []string {
	count, err := strconv.Atoi(Get(kept, "GIT_CONFIG_COUNT"))
	if err != nil {
		return kept
	}
	var pairs []string
	for i := range min(count, len(env)) {
		keyName, valueName := gitConfigNames(i)
		key, value := Get(kept, keyName), Get(env, valueName)
		_, valueWithheld := withheld[valueName]
		named := slices.Contains(spec.Allow, valueName) || slices.Contains(spec.Granted, valueName)
		if key == "" || valueWithheld || (!named && isCredentialSetting(key)) {
			withheld[keyName], withheld[valueName] = Get(env, keyName), value
			continue
		}
		keyName, valueName = gitConfigNames(len(pairs) / 2)
		pairs = append(pairs, keyName+"="+key, valueName+"="+value)
	}
	if len(pairs) == 2*count {
		return kept
	}
	kept = slices.DeleteFunc(kept, func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_CONFIG_KEY_") || strings.HasPrefix(entry, "GIT_CONFIG_VALUE_")
	})
	return With(kept, append(pairs, "GIT_CONFIG_COUNT="+strconv.Itoa(len(pairs)/2))...)
}

// WithGitConfig returns env with further settings for git, each as KEY=VALUE, after those that it has.
func WithGitConfig(env, settings []string) []string {
	if len(settings) == 0 {
		return env
	}
	count, _ := strconv.Atoi(Get(env, "GIT_CONFIG_COUNT"))
	var pairs []string
	for i, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		keyName, valueName := gitConfigNames(count + i)
		pairs = append(pairs, keyName+"="+key, valueName+"="+value)
	}
	return With(env, append(pairs, "GIT_CONFIG_COUNT="+strconv.Itoa(count+len(settings)))...)
}

func gitConfigNames(i int) (key, value string) {
	return "GIT_CONFIG_KEY_" + strconv.Itoa(i), "GIT_CONFIG_VALUE_" + strconv.Itoa(i)
}

// isCredentialSetting knows http.extraHeader, which is how CI systems pass their token.
func isCredentialSetting(key string) bool {
	last := key[strings.LastIndexByte(key, '.')+1:]
	isKeyID := strings.EqualFold(last, "signingkey")
	return strings.EqualFold(last, "extraheader") || (redact.NamesCredential(last) && !isKeyID)
}
