package structure

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/russross/blackfriday/v2"

	"lena-exec/test/testbed"
)

func TestLinksInTheManualResolve(t *testing.T) {
	t.Chdir(testbed.Repository(t))
	names, err := doublestar.FilepathGlob("{*.md,{docs,examples,test,testdata}/**/*.md}")
	if err != nil || !slices.Contains(names, "README.md") {
		t.Fatalf("found %q: %v", names, err)
	}
	pages := map[string]page{}
	for _, name := range names {
		pages[name] = readPage(t, name)
	}
	for name, from := range pages {
		for _, link := range from.links {
			if err := resolve(pages, name, link); err != nil {
				t.Errorf("%s links to %s: %v", name, link, err)
			}
		}
		if path.Dir(name) == "docs" && !slices.Contains(pages["README.md"].links, name) {
			t.Errorf("README.md does not list %s", name)
		}
	}
}

type page struct{ links, anchors []string }

func readPage(t *testing.T, name string) (p page) {
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	document := blackfriday.New(blackfriday.WithExtensions(blackfriday.CommonExtensions)).Parse(text)
	document.Walk(func(node *blackfriday.Node, entering bool) blackfriday.WalkStatus {
		switch {
		case !entering:
		case node.Type == blackfriday.Link, node.Type == blackfriday.Image:
			p.links = append(p.links, string(node.Destination))
		case node.Type == blackfriday.Heading:
			p.anchors = append(p.anchors, anchorOf(node))
		}
		return blackfriday.GoToNext
	})
	return p
}

var notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)

// anchorOf follows GitHub, which drops punctuation where the parser's own ids have a hyphen.
func anchorOf(heading *blackfriday.Node) string {
	var words strings.Builder
	heading.Walk(func(node *blackfriday.Node, _ bool) blackfriday.WalkStatus {
		words.Write(node.Literal)
		return blackfriday.GoToNext
	})
	return strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(words.String()), ""), " ", "-")
}

func resolve(pages map[string]page, from, link string) error {
	address, err := url.Parse(link)
	if err != nil || address.IsAbs() {
		return err
	}
	target := from
	if address.Path != "" {
		target = path.Join(path.Dir(from), address.Path)
	}
	if address.Fragment != "" && !slices.Contains(pages[target].anchors, address.Fragment) {
		return fmt.Errorf("%s has no such heading", target)
	}
	_, err = os.Stat(target)
	return err
}
