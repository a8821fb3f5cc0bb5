package hook

import (
	"fmt"
	"strings"

	"lena-exec/internal/manifest"
)

const maxURLs = 100

func (j judge) fetchUses(tool builtin) ([]use, error) {
	urls, err := j.call.input.list(tool.target)
	if j.client == Gemini {
		// It fetches each word of a prompt that has a scheme. U+0085 is no space to JavaScript.
		urls, err = j.call.input.list(tool.detail)
		separates := func(r rune) bool { return isSpace(r) && r != '\u0085' }
		for word := range strings.FieldsFuncSeq(j.call.input.text(tool.target), separates) {
			if strings.Contains(word, "://") {
				urls = append(urls, word)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	if len(urls) == 0 || len(urls) > maxURLs {
		return nil, fmt.Errorf("a fetch must name between 1 and %d URLs", maxURLs)
	}
	var uses []use
	for _, url := range urls {
		uses = append(uses, j.use(manifest.HTTPGet, map[string]string{"url": url}))
	}
	return uses, nil
}
