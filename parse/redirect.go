package parse

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// redirect applies redirections to the descriptors in hand.
func (in *interpreter) redirect(redirs []*syntax.Redirect, command Span) {
	for _, r := range redirs {
		in.span = in.between(r.Pos(), r.Word.End()).Join(command)
		fd := 1
		switch r.Op {
		case syntax.RdrIn, syntax.RdrInOut, syntax.DplIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
			fd = 0
		default:
		}
		if r.N != nil {
			var numbered bool
			if fd, numbered = descriptorNumber(r.N.Value); !numbered {
				fd = namedDescriptor
				in.set(strings.Trim(r.N.Value, "{}"), namedDescriptorText)
			}
		}
		in.fds[fd] = in.target(r)
		if r.Op == syntax.RdrAll || r.Op == syntax.AppAll {
			in.fds[2] = in.fds[fd]
		}
	}
}

func (in *interpreter) target(r *syntax.Redirect) *stream {
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		return in.streamOf(in.hereDocument(r))
	case syntax.WordHdoc:
		return in.streamOf(in.text(r.Word) + "\n")
	default:
	}
	names := in.fields([]*syntax.Word{r.Word})
	if len(names) != 1 {
		return nil // bash refuses an ambiguous redirection
	}
	name := names[0]
	if r.Op == syntax.DplIn || r.Op == syntax.DplOut {
		if fd, ok := descriptorNumber(strings.TrimSuffix(name, "-")); ok {
			return in.fds[fd]
		}
		if name == "-" || isHole(name) {
			return nil
		}
	}
	if strings.HasPrefix(name, "/dev/tcp/") || strings.HasPrefix(name, "/dev/udp/") {
		return in.streamOf(in.download(&Command{Name: name[:len("/dev/tcp")], Span: in.span}))
	}
	if r.Op == syntax.RdrIn || r.Op == syntax.RdrInOut || r.Op == syntax.DplIn {
		in.use(nil, FileUse{Name: name, Access: Read, Span: in.span})
		if r.Op == syntax.RdrInOut {
			in.use(nil, FileUse{Name: name, Access: Write, Span: in.span})
		}
		return in.open(name)
	}
	in.use(nil, FileUse{Name: name, Access: Write, Span: in.span})
	return in.create(name, r.Op == syntax.AppOut || r.Op == syntax.AppAll)
}

func (in *interpreter) hereDocument(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	quoted := r.Word.Lit() == "" || strings.Contains(r.Word.Lit(), `\`)
	var body strings.Builder
	for _, part := range r.Hdoc.Parts {
		switch lit, ok := part.(*syntax.Lit); {
		case !ok:
			body.WriteString(in.quotedText(part))
		case quoted:
			body.WriteString(lit.Value)
		default:
			body.WriteString(unescape(lit.Value, "$`\\"))
		}
	}
	if r.Op != syntax.DashHdoc {
		return body.String()
	}
	var stripped strings.Builder
	for line := range strings.Lines(body.String()) {
		stripped.WriteString(strings.TrimLeft(line, "\t"))
	}
	return stripped.String()
}
