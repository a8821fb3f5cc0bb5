package rules

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"lena-exec/parse"
	"lena-exec/workspace"
)

// This file reads what describes containers: compose files and Kubernetes objects.

// Larger or more files than this are left to the sandbox, which lets no client reach an engine.
const (
	maxManifestSize = 1 << 20
	maxManifests    = 32
	maxNodes        = 100_000 // visited in one text; aliases can multiply them
)

// manifestText returns a file as the command will find it; "-" is its input.
func (in *inspection) manifestText(c *parse.Command, name string) (text string, exists bool) {
	file := parse.Resolve(c.Dir, name)
	content, written := in.model.Written(file)
	if name == "-" || name == "/dev/stdin" {
		content, written = c.Input, true
	}
	if written && content.CopyOf == "" {
		return content.Text, true
	}
	if file = cmp.Or(content.CopyOf, file); in.Paths == nil || !parse.Known(file) || in.manifestsRead >= maxPathChecks {
		return "", false
	}
	in.manifestsRead++
	onDisk, err := in.Paths.ReadFile(workspace.Process, file, maxManifestSize)
	in.manifestsRead += len(onDisk) >> 13 // a large file counts for more
	return string(onDisk), err == nil
}

// documents parses YAML or JSON, once for each text and purpose.
func (in *inspection) documents(text, purpose string) (docs []*yaml.Node) {
	if in.manifests == nil {
		in.manifests = map[string]bool{}
	}
	if len(text) > maxManifestSize || len(in.manifests) >= maxManifests || in.manifests[purpose+text] {
		return nil
	}
	in.manifests[purpose+text] = true
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		doc := new(yaml.Node)
		if decoder.Decode(doc) != nil {
			return docs
		}
		docs = append(docs, doc.Content...)
	}
}

// walker visits YAML through its aliases and merges.
type walker struct{ visited int }

// fields calls visit for each key of a mapping, or with no key for each item of a sequence.
func (w *walker) fields(node *yaml.Node, visit func(key string, value *yaml.Node)) {
	resolve := func(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }
	for i := 0; i < len(node.Content) && w.visited < maxNodes; i++ {
		w.visited++
		if node.Kind != yaml.MappingNode {
			visit("", resolve(node.Content[i]))
			continue
		}
		key, value := resolve(node.Content[i]).Value, resolve(node.Content[i+1])
		switch i++; {
		case key != "<<":
			visit(key, value)
		case value.Kind == yaml.SequenceNode:
			w.fields(value, func(_ string, merged *yaml.Node) { w.fields(merged, visit) })
		default:
			w.fields(value, visit)
		}
	}
}

func (w *walker) field(node *yaml.Node, name string) *yaml.Node {
	found := new(yaml.Node)
	w.fields(node, func(key string, value *yaml.Node) {
		if key == name {
			found = value
		}
	})
	return found
}

// items returns a sequence's items, or a lone value as one.
func (w *walker) items(node *yaml.Node) (items []*yaml.Node) {
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	w.fields(node, func(_ string, item *yaml.Node) { items = append(items, item) })
	return items
}

func (in *inspection) composeProject(c *parse.Command, k parse.Container) {
	files := k.Project.Values("-f --file")
	for _, export := range in.model.Exports {
		if export.Name == "COMPOSE_FILE" && len(k.Project.Values("-f --file")) == 0 {
			files = strings.Split(export.Value, ":")
		}
	}
	if len(files) == 0 {
		files = in.defaultComposeFiles(c, parse.Resolve(c.Dir, cmp.Or(k.Project.Value("--project-directory"), ".")))
	}
	services := k.Operands
	if k.Verb == "run" {
		services = services[:min(len(services), 1)]
	}
	if k.Project.Has("--profile") && len(services) == 0 {
		services = []string{"*"}
	}
	in.compose(c, files, services)
}

// defaultComposeFiles searches as compose does, upwards from a directory.
func (in *inspection) defaultComposeFiles(c *parse.Command, dir string) []string {
	for {
		for _, name := range [...]string{"compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"} {
			file := path.Join(dir, name)
			if _, exists := in.manifestText(c, file); exists {
				stem := strings.TrimSuffix(file, path.Ext(file))
				return []string{file, stem + ".override.yaml", stem + ".override.yml"}
			}
		}
		if dir == in.root || dir == "/" || !workspace.Within(dir, in.root) {
			return nil
		}
		dir = path.Dir(dir)
	}
}

// compose judges the services that start: those named ("*" for all) and what
// they depend on, or else all that belong to no profile.
func (in *inspection) compose(c *parse.Command, files, named []string) {
	for _, file := range files {
		text, _ := in.manifestText(c, file)
		dir := path.Dir(parse.Resolve(c.Dir, file))
		for _, doc := range in.documents(text, strings.Join(named, " ")) {
			var w walker
			services := map[string]*yaml.Node{}
			var starting []string
			w.fields(w.field(doc, "services"), func(name string, service *yaml.Node) {
				services[name] = service
				if (len(named) == 0 && w.field(service, "profiles").Kind == 0) || slices.Contains(named, name) ||
					slices.Contains(named, "*") {
					starting = append(starting, name)
				}
			})
			for ; len(starting) > 0; starting = starting[1:] {
				if service := services[starting[0]]; service != nil {
					delete(services, starting[0])
					starting = append(starting, in.service(c, &w, dir, service)...)
				}
			}
			w.fields(w.field(doc, "volumes"), func(_ string, volume *yaml.Node) {
				in.mounted(c, dir, in.interpolate(w.field(w.field(volume, "driver_opts"), "device").Value), false)
			})
			w.fields(w.field(doc, "include"), func(_ string, included *yaml.Node) {
				name := cmp.Or(included.Value, w.field(included, "path").Value)
				in.compose(c, []string{parse.Resolve(dir, name)}, named)
			})
		}
	}
}

// service judges one service of a compose file, and returns the others that start with it.
func (in *inspection) service(c *parse.Command, w *walker, dir string, service *yaml.Node) (others []string) {
	w.fields(service, func(key string, value *yaml.Node) {
		switch key {
		case "depends_on":
			w.fields(value, func(name string, item *yaml.Node) { others = append(others, cmp.Or(name, item.Value)) })
		case "extends":
			base := cmp.Or(value.Value, w.field(value, "service").Value)
			if file := w.field(value, "file").Value; file != "" {
				in.compose(c, []string{parse.Resolve(dir, file)}, []string{base})
			} else {
				others = append(others, base)
			}
		case "volumes":
			for _, item := range w.items(value) {
				in.volume(c, dir, in.interpolate(item.Value))
				readOnly := w.field(item, "read_only").Value == "true"
				in.mounted(c, dir, in.interpolate(w.field(item, "source").Value), readOnly)
			}
		default:
			in.settings(c, w, key, value)
		}
	})
	return others
}

func (in *inspection) settings(c *parse.Command, w *walker, key string, value *yaml.Node) {
	for _, item := range w.items(value) {
		if text := in.interpolate(item.Value); text != "" && isPrivilegedSetting(key, text) {
			in.privilegedContainer(c, key+": "+text)
		}
	}
}

// interpolate fills in ${NAME} and ${NAME:-default}, as compose does.
func (in *inspection) interpolate(text string) string {
	return os.Expand(text, func(reference string) string {
		name, fallback, _ := strings.Cut(reference, "-")
		if name = strings.TrimSuffix(name, ":"); name == "PWD" {
			return "."
		}
		// It may be set in a .env file, which is not read.
		return cmp.Or(in.variable(name), fallback, "unknown")
	})
}

func (in *inspection) kubernetes(c *parse.Command) {
	a := parse.Grammar{
		Short: "fpnclsok",
		Long: "filename patch overrides profile namespace context image kubeconfig container selector type target " +
			"output",
	}.Parse(c.Args)
	verb := a.Operand(0)
	if !parse.OneOf(verb, "run debug apply create replace patch") ||
		(a.Has("--dry-run") && a.Value("--dry-run") != "none") {
		return
	}
	if end := slices.Index(c.Args, "--"); end >= 0 {
		a.Operands = a.Operands[:max(len(a.Operands)-len(c.Args[end+1:]), 0)]
	}
	switch {
	case a.Has("--privileged") && isTrue(a.Value("--privileged")):
		in.privilegedContainer(c, "--privileged")
	case verb == "debug" && parse.OneOf(a.Value("--profile"), "sysadmin netadmin"):
		in.privilegedContainer(c, "--profile="+a.Value("--profile"))
	case verb == "debug" && strings.HasPrefix(a.Operand(1), "node") && strings.Contains(a.Operand(1), "/"):
		in.privilegedContainer(c, "debugging "+a.Operand(1))
	}
	for _, text := range a.Values("--overrides -p --patch") {
		in.objects(c, text)
	}
	in.workloads(c, a.Values("-f --filename"))
}

func (in *inspection) workloads(c *parse.Command, files []string) {
	for _, file := range files {
		text, exists := in.manifestText(c, file)
		in.objects(c, text)
		if dir := parse.Resolve(c.Dir, file); !exists && in.Paths != nil && workspace.Within(dir, in.root) {
			for _, name := range entries(dir + "/") {
				if parse.OneOf(path.Ext(name), ".yaml .yml .json") {
					text, _ = in.manifestText(c, dir+"/"+name)
					in.objects(c, text)
				}
			}
		}
	}
}

// objects judges Kubernetes objects, or patches of them, wherever in them a pod is described.
func (in *inspection) objects(c *parse.Command, text string) {
	var w walker
	var visit func(key string, value *yaml.Node)
	visit = func(key string, value *yaml.Node) {
		switch key {
		case "data", "stringData", "metadata", "env":
		case "hostPath":
			in.mounted(c, "/", w.field(value, "path").Value, false)
		case "privileged", "hostPID", "hostNetwork", "hostIPC", "add", "type", "procMount":
			in.settings(c, &w, key, value)
		default:
			if pointer := w.field(value, "path").Value; strings.HasPrefix(pointer, "/spec/") { // a JSON patch
				visit(path.Base(pointer), w.field(value, "value"))
			}
			w.fields(value, visit)
		}
	}
	for _, doc := range in.documents(text, "") {
		visit("", doc)
	}
}
