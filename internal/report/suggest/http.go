package suggest

import (
	"net"
	"net/netip"
	"strconv"
	"strings"

	"lena-exec/internal/egress"
	"lena-exec/internal/sandbox/relay/terminate"
)

// judgeRequest drafts the HTTP rule that allows one refused request or ref, and no other.
func judgeRequest(spec egress.Spec, op, target string) verdict {
	asked, place, _ := strings.Cut(target, " ")
	authority, path, _ := strings.Cut(place, "/")
	host, digits, _ := net.SplitHostPort(authority)
	port, err := strconv.ParseUint(digits, 10, 16)
	addr, _ := netip.ParseAddr(host)
	name, isName := egress.CanonicalName(host)
	if path = "/" + path; err != nil || (!isName && !addr.IsValid()) || strings.Contains(place, " ") {
		return decline("it names no host and path")
	}
	// The agent chose the path and the ref, so neither may become a wildcard.
	literal := strings.NewReplacer("*", "%2A", "[", "%5B", "{", "%7B").Replace(path)
	request := egress.Request{Method: asked, Path: path}
	rule := egress.Rule{Methods: []string{asked}, Paths: []string{literal}}
	if op == terminate.OpPush {
		ref, deletes := strings.CutPrefix(asked, ":")
		request.Method, request.Updates = "POST", []egress.RefUpdate{{Ref: ref, Delete: deletes}}
		rule.Methods, rule.Push = []string{"POST"}, []string{asked}
	} else if strings.HasSuffix(path, "/git-receive-pack") {
		rule.Push = []string{} // which refs are wanted shows in the next attempt
	}
	policy, _ := egress.Compile(spec) // Load has checked it
	entry, watch := rule.Entry(authority), policy.Watch(name, addr, uint16(port))
	allowedByNow := policy.Connect(name, addr, uint16(port)) == nil && watch.Judge(request) == nil
	switch {
	case strings.Contains(asked, "*") || egress.ValidateEntry(entry) != nil:
		return decline("no rule would allow just this")
	case allowedByNow:
		return verdict{}
	}
	return verdict{key: keyHosts, value: entry}
}

// ruleText writes an entry that has a rule as the manifest's mapping.
func ruleText(entry string) string {
	host, rule, _ := egress.SplitEntry(entry)
	text := "{host: " + quote(host)
	add := func(key string, items []string) {
		if items != nil {
			for i, item := range items {
				items[i] = quote(item)
			}
			text += ", " + key + ": [" + strings.Join(items, ", ") + "]"
		}
	}
	add("methods", rule.Methods)
	add("paths", rule.Paths)
	add("push", rule.Push)
	return text + "}"
}
