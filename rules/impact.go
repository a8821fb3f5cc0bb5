package rules

import (
	"slices"
	"strings"

	"lena-exec/parse"
)

const needsApproval = "this is hard to undo, so a person must approve it"

func (in *inspection) git(c *parse.Command) {
	in.gitSecrets(c)
	global := parse.GitArguments(c.Args)
	if global.Operand(0) != "push" {
		return
	}
	a := parse.Grammar{Short: "o", Long: "push-option repo receive-pack exec"}.Parse(global.From(1))
	// Git takes any prefix of an option that is not ambiguous.
	has := func(shortest, whole string) bool {
		return slices.ContainsFunc(a.Options, func(o parse.Option) bool {
			return strings.HasPrefix(o.Name, shortest) && strings.HasPrefix(whole, o.Name)
		})
	}
	refspec := func(prefix string) bool {
		return slices.ContainsFunc(a.From(1), func(spec string) bool {
			return len(spec) > 1 && strings.HasPrefix(spec, prefix)
		})
	}
	configured := slices.ContainsFunc(global.Values("-c"), func(setting string) bool {
		return strings.Contains(setting, ".push=+") || strings.HasSuffix(setting, ".mirror=true")
	})
	hasForceOption := a.Has("-f") || has("--for", "--force-with-lease") || has("--m", "--mirror")
	switch {
	case a.Has("-n --dry-run -h --help"):
	case hasForceOption || refspec("+") || configured:
		in.report(HighImpact, c.Span, "git push would overwrite history on the remote",
			needsApproval+"; a new branch needs no force")
	case a.Has("-d") || has("--de", "--delete") || has("--pru", "--prune") || refspec(":"):
		in.report(HighImpact, c.Span, "git push would delete a branch or tag on the remote", needsApproval)
	}
}

func (in *inspection) github(c *parse.Command) {
	a := parse.Grammar{Short: "RXHfFbtq", Long: "repo method header field raw-field body title jq"}.Parse(c.Args)
	deletesByAPI := a.Operand(0) == "api" && strings.EqualFold(a.Value("-X --method"), "DELETE")
	switch action := a.Operand(0) + " " + a.Operand(1); {
	case a.Has("-h --help"):
	case action == "repo delete", action == "release delete",
		(action == "pr merge" || action == "pr close") && a.Has("-d --delete-branch"),
		deletesByAPI && strings.Contains(action, "/git/refs/"):
		in.report(HighImpact, c.Span, "gh would delete a branch, release or repository on the remote", needsApproval)
	case action == "repo sync" && a.Has("--force"):
		in.report(HighImpact, c.Span, "gh would overwrite history on the remote", needsApproval)
	case action == "release create" && !a.Has("-d --draft"):
		in.published(c)
	}
}

// publishingVerbs returns the subcommands with which a program changes a
// public registry. A "+" joins the words of one.
func publishingVerbs(program string) string {
	switch program {
	case "npm", "pnpm", "bun":
		return "publish unpublish pu pub publ publi publis"
	case "yarn":
		return "publish npm+publish"
	case "cargo":
		return "publish yank"
	case "poetry",
		"uv",
		"flit",
		"hatch",
		"pdm",
		"rye",
		"lerna",
		"changeset",
		"vsce",
		"ovsx",
		"jsr",
		"deno",
		"wasm-pack",
		"gleam":
		return "publish"
	case "rake", "goreleaser":
		return "release"
	case "semantic-release":
		return "publish"
	case "maturin":
		return "publish upload"
	case "twine", "cabal", "anaconda", "conan", "luarocks":
		return "upload"
	case "gem":
		return "push yank"
	case "nuget", "helm", "choco", "oras", "crane":
		return "push"
	case "dotnet":
		return "nuget+push"
	case "pod":
		return "trunk+push"
	case "dart", "flutter":
		return "pub+publish"
	case "mix":
		return "hex.publish"
	case "mvn", "mvnw", "lein":
		return "deploy deploy:deploy deploy:deploy-file release:perform"
	case "gradle", "gradlew", "sbt":
		return "publish publishPlugins publishToSonatype publishSigned"
	}
	return ""
}

func (in *inspection) publish(c *parse.Command) {
	a := parse.Grammar{
		Short: "wCFpx",
		Long: "workspace prefix registry filter dir cwd directory project tag access otp userconfig loglevel " +
			"config manifest-path exclude-task",
	}.Parse(c.Args)
	isDryRun := (a.Has("--dry-run") && isTrue(a.Value("--dry-run"))) ||
		(parse.OneOf(c.Name, "cargo dart flutter") && a.Has("-n"))
	if isDryRun || a.Has("--help -h --snapshot --skip --noop") {
		return
	}
	verbs, words := publishingVerbs(c.Name), a.Operands
	if len(words) > 0 && strings.HasPrefix(words[0], "+") { // cargo +nightly
		words = words[1:]
	} else if len(words) > 2 && c.Name == "yarn" && words[0] == "workspace" {
		words = words[2:]
	}
	publishes := (len(words) > 0 && parse.OneOf(words[0], verbs)) ||
		(len(words) > 1 && parse.OneOf(words[0]+"+"+words[1], verbs))
	if parse.OneOf(c.Name, "mvn mvnw gradle gradlew sbt") { // these take a list of tasks
		publishes = slices.ContainsFunc(words, func(task string) bool {
			return parse.OneOf(task, verbs) || strings.HasSuffix(task, ":publish")
		})
	}
	if publishes || (c.Name == "semantic-release" && len(words) == 0 && !a.Has("-d -v --version")) {
		in.published(c)
	}
}

func (in *inspection) published(c *parse.Command) {
	in.report(HighImpact, c.Span, c.Name+" would publish or withdraw a package", needsApproval)
}
