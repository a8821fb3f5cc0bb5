package envfile

import (
	"slices"
	"strings"
)

// Choices say which values of a stand-in are not left to their looks.
type Choices struct {
	// Kept names the keys whose real values the operator lets commands have.
	Kept []string
	// Placeholders holds, by key, what commands are given for a credential.
	Placeholders map[string]string
}

// StandIn is what a program gets in place of an environment file.
type StandIn struct {
	Content []byte
	Masked  []string // the keys that have a placeholder
	Problem string   // why keys may be missing, if any may
}

// Mask builds a stand-in from what was parsed, so that nothing else in the file
// reaches it. A value that the template has too is no secret.
func Mask(file, template []byte, choices Choices) StandIn {
	variables, problem := parse(file)
	standIn := StandIn{Problem: problem}
	public, defined := map[string]string{}, map[string]bool{}
	for _, v := range Parse(template) {
		public[v.Name] = v.Value
	}
	var text strings.Builder
	for _, v := range variables {
		value, isMasked := choices.Placeholders[v.Name]
		isKept := slices.Contains(choices.Kept, v.Name) || v.Value == public[v.Name]
		switch {
		case isMasked:
		case isKept || isHarmless(v.Name, v.Value) || defined[referenceIn(v.Value)]:
			value = v.spelling
		default:
			value, isMasked = Placeholder(v.Name, v.Value), true
		}
		if isMasked {
			standIn.Masked = append(standIn.Masked, v.Name)
		}
		if v.exported {
			text.WriteString("export ")
		}
		text.WriteString(v.Name + "=" + value + "\n")
		defined[v.Name] = true
	}
	standIn.Content = padded(text.String(), len(file))
	return standIn
}

// referenceIn returns NAME if the value is ${NAME} and no more.
func referenceIn(value string) string {
	rest, opens := strings.CutPrefix(value, "${")
	if name, closes := strings.CutSuffix(rest, "}"); opens && closes {
		return name
	}
	return ""
}

// padded makes text as long as the real file, since stat gives that size and some loaders read by it.
func padded(text string, size int) []byte {
	const note = "# lena-exec masked this file\n"
	if len(text) == size+1 {
		return []byte(text[:size]) // the real file has no last newline either
	}
	if len(text)+len(note) <= size {
		text += note
	}
	return []byte(text + strings.Repeat("\n", max(0, size-len(text))))
}
