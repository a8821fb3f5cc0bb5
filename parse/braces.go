package parse

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxSequence is how many items of {1..N} are built. The rest are more of the same.
const maxSequence = 64

// expandBraces returns the parts of each word that a word expands to.
func (in *interpreter) expandBraces(word *syntax.Word) [][]syntax.WordPart {
	depth := 0
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok && strings.Contains(lit.Value, "{") {
			for _, c := range []byte(lit.Value) {
				switch c {
				case '}':
					depth = max(depth-1, 0)
				case '{':
					if depth++; depth > MaxNesting {
						in.exceed("nesting", MaxNesting, "levels")
					}
				}
			}
		}
	}
	split := *word // SplitBraces changes its argument, and a loop comes back to the word
	if !syntax.SplitBraces(&split) {
		return [][]syntax.WordPart{word.Parts}
	}
	all, built := countWords(split.Parts)
	if all > MaxBraceWords {
		in.exceed("expansion", MaxBraceWords, "words from braces")
	}
	if int(built) > in.left.words {
		in.spendWords(int(built))
	}
	words := in.alternatives(split.Parts)
	for _, parts := range words {
		extendNames(parts)
	}
	return words
}

// extendNames reads {$a,b}c as $ac: bash expands braces before it reads a variable's name.
func extendNames(parts []syntax.WordPart) {
	for i, part := range parts {
		exp, ok := part.(*syntax.ParamExp)
		if !ok || !exp.Short || !syntax.ValidName(exp.Param.Value) {
			continue
		}
		name := exp.Param.Value
		for j := i + 1; j < len(parts); j++ {
			lit, ok := parts[j].(*syntax.Lit)
			if !ok {
				break
			}
			rest := strings.TrimLeftFunc(lit.Value, func(r rune) bool { return syntax.ValidName("_" + string(r)) })
			name, parts[j] = name+lit.Value[:len(lit.Value)-len(rest)], &syntax.Lit{Value: rest}
			if rest != "" {
				break
			}
		}
		parts[i] = &syntax.ParamExp{Short: true, Param: &syntax.Lit{Value: name}}
	}
}

// countWords returns how many words bash would build, and how many the model does.
func countWords(parts []syntax.WordPart) (all, built float64) {
	all, built = 1, 1
	for _, part := range parts {
		braces, ok := part.(*syntax.BraceExp)
		if !ok {
			continue
		}
		var allHere, builtHere float64
		if braces.Sequence {
			allHere = newSequence(braces).length()
			builtHere = min(allHere, maxSequence)
		} else {
			for _, elem := range braces.Elems {
				a, b := countWords(elem.Parts)
				allHere, builtHere = allHere+a, builtHere+b
			}
		}
		all, built = all*allHere, built*builtHere
	}
	return all, built
}

func (in *interpreter) alternatives(parts []syntax.WordPart) [][]syntax.WordPart {
	words := [][]syntax.WordPart{nil}
	for _, part := range parts {
		choices := [][]syntax.WordPart{{part}}
		if braces, ok := part.(*syntax.BraceExp); ok {
			choices = in.choices(braces)
		} else if lit, ok := part.(*syntax.Lit); ok && lit.Value == "" {
			continue
		}
		longer := make([][]syntax.WordPart, 0, len(words)*len(choices))
		for _, word := range words {
			for _, choice := range choices {
				in.spendBytes((len(word) + len(choice)) * 16)
				longer = append(longer, slices.Concat(word, choice))
			}
		}
		words = longer
	}
	return words
}

func (in *interpreter) choices(braces *syntax.BraceExp) (choices [][]syntax.WordPart) {
	if !braces.Sequence {
		for _, elem := range braces.Elems {
			choices = append(choices, in.alternatives(elem.Parts)...)
		}
		return choices
	}
	s := newSequence(braces)
	for i := range int(min(s.length(), maxSequence)) {
		item := string(rune(s.from + i*s.step))
		if !s.letters {
			item = fmt.Sprintf("%0*d", s.width, s.from+i*s.step)
		}
		choices = append(choices, []syntax.WordPart{&syntax.Lit{Value: item}})
	}
	return choices
}

type sequence struct {
	from, to, step int
	width          int
	letters        bool
}

func newSequence(braces *syntax.BraceExp) sequence {
	s := sequence{step: 1}
	for i, end := range [...]*int{&s.from, &s.to} {
		text := braces.Elems[i].Lit()
		n, err := strconv.Atoi(text)
		if err != nil && text != "" {
			n, s.letters = int(text[0]), true
		}
		if digits := strings.TrimPrefix(text, "-"); len(digits) > 1 && digits[0] == '0' {
			s.width = min(max(len(braces.Elems[0].Lit()), len(braces.Elems[1].Lit())), 64)
		}
		*end = n
	}
	if len(braces.Elems) > 2 {
		n, _ := strconv.Atoi(braces.Elems[2].Lit())
		s.step = max(n, -n, 1)
	}
	if s.to < s.from {
		s.step = -s.step
	}
	return s
}

func (s sequence) length() float64 { return (float64(s.to)-float64(s.from))/float64(s.step) + 1 }
