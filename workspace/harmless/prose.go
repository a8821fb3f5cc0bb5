package harmless

import (
	"slices"
	"strings"
)

// IsProse reports whether a Markdown file of an agent (a command, a skill, a
// subagent) is only words for a model, whose actions lena-exec judges anyway.
func IsProse(file []byte) bool {
	text, isText := plainText(file)
	return isText && hasPlainFrontMatter(text) && !runsCommand(text) && !includesFile(text)
}

// runsCommand finds what clients hand to a shell as they load the file: !`command`, !{command},
// and a block that opens with ```!. An empty $1 could stand in between.
func runsCommand(text string) bool {
	for line := range strings.Lines(text) {
		if strings.Contains(line, "!") && (strings.Contains(line, "```") || strings.Contains(line, "~~~")) {
			return true
		}
	}
	return containsAny(text, "!`", "!{", "!$")
}

// includesFile finds @path and its like, which clients read for the model without asking a hook.
func includesFile(text string) bool {
	for i := range len(text) - 1 {
		startsName := text[i] == '@' && text[i+1] != ' ' && text[i+1] != '\n'
		if startsName && !endsInWordOrQuote(text[:i]) {
			return true
		}
	}
	return containsAny(text, "@{", "{file:", "{env:")
}

// endsInWordOrQuote lets a mail address and `@name` pass, but not $1@name.
func endsInWordOrQuote(text string) bool {
	word := text[strings.LastIndexAny(text, " \t\n")+1:]
	if word == "" || strings.Contains(word, "$") {
		return false
	}
	last := word[len(word)-1]
	return last == '`' || (isKeyCharacter(rune(last)) && last != '-')
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// descriptiveKeys neither declare a hook or server nor grant a permission. A list of tools only narrows.
const descriptiveKeys = "name title description argument-hint when_to_use model color version license author tags " +
	"tools mode temperature user-invocable disable-model-invocation"

// hasPlainFrontMatter goes by lines and not by a YAML parser: clients repair what
// is not YAML, each in its own way, and none of them may find another key.
func hasPlainFrontMatter(text string) bool {
	matter, opens := strings.CutPrefix(strings.TrimSpace(text), "---")
	if !opens {
		return !strings.HasPrefix(matter, "+++")
	}
	matter, _, closes := strings.Cut(matter+"\n", "\n---\n")
	if !closes || (matter != "" && matter[0] != '\n') { // "---js" would be evaluated
		return false
	}
	afterKey := false
	for line := range strings.Lines(matter) {
		trimmed := strings.TrimSpace(line)
		key, value, hasColon := strings.Cut(line, ":")
		continuesValue := afterKey && (line[0] == ' ' || strings.HasPrefix(line, "- "))
		switch {
		case trimmed == "":
		case continuesValue && !startsStructure(trimmed) && !startsWithKey(trimmed):
		case hasColon && slices.Contains(strings.Fields(descriptiveKeys), key) && !startsStructure(value):
			afterKey = true
		default:
			return false
		}
	}
	return true
}

// startsStructure finds YAML's mappings, anchors, aliases and tags.
func startsStructure(value string) bool {
	return strings.IndexAny(strings.TrimSpace(value), "{?&*!") == 0
}

func startsWithKey(line string) bool {
	key, _, hasColon := strings.Cut(line, ":")
	return hasColon && strings.TrimFunc(strings.Trim(key, `"' `), isKeyCharacter) == ""
}

func isKeyCharacter(r rune) bool {
	return strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-", r)
}
