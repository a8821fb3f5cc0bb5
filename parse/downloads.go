package parse

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"
)

// download returns a hole for bytes that a command gets from the network.
func (in *interpreter) download(c *Command) string {
	bytes := in.newHole(hole{download: c})
	in.downloaded = in.addTraces(in.downloaded, bytes)
	return bytes
}

func isURL(word string) bool {
	scheme, _, ok := strings.Cut(word, "://")
	return ok && OneOf(strings.ToLower(scheme), "http https ftp ftps sftp")
}

// remoteName returns the last element of a URL's path.
func remoteName(address string) string {
	address, _, _ = strings.Cut(address, "#")
	address, _, _ = strings.Cut(address, "?")
	return path.Base(address)
}

// deliver saves a download in a file or, for "-", prints it.
func (in *interpreter) deliver(c *Command, target string) {
	if target == "-" {
		in.print(in.download(c))
	} else {
		in.save(c, target, in.download(c))
	}
}

func under(dir, name string) string {
	if dir == "" || path.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

// fetch models the programs that get bytes from the network.
func (in *interpreter) fetch(c *Command) bool {
	switch c.Name {
	case "curl", "curlie":
		in.curl(c)
	case "wget", "wget2":
		in.wget(c)
	case "http", "https", "httpie", "xh", "xhs":
		a := Grammar{Short: "oaAp", Long: "output auth auth-type session print timeout"}.Parse(c.Args)
		in.fetchTo(c, a.Value("-o --output"), "", a.Operands, !a.Has("-d --download") || in.fds[1] != nil)
	case "aria2c", "axel", "fetch", "wcurl", "lwp-download":
		a := Grammar{Short: "odxsnjkU", Long: "out output dir"}.Parse(c.Args)
		target := a.Value("-o --out --output")
		if c.Name == "lwp-download" {
			target = a.Operand(1)
		}
		in.fetchTo(c, target, a.Value("-d --dir"), a.Operands, false)
	case "nc", "ncat", "netcat", "nc.openbsd", "nc.traditional":
		a := Grammar{Short: "ecpswiqxX", Long: "exec sh-exec"}.Parse(c.Args)
		if code := a.Value("-e -c --exec --sh-exec"); code != "" {
			in.serve(c, code)
		}
		in.deliver(c, "-")
	case "socat":
		in.socat(c)
	case "telnet", "lynx", "w3m", "links", "elinks", "GET", "lwp-request", "websocat", "gnutls-cli", "dig", "nslookup",
		"drill", "host", "whois", "ftp", "lftp", "grpcurl":
		in.deliver(c, "-")
	case "tftp":
		a := Grammar{Short: "lr"}.Parse(c.Args)
		in.deliver(c, cmp.Or(a.Value("-l"), a.Value("-r"), a.Operand(2), "-"))
	case "ftpget":
		in.deliver(c, cmp.Or(Grammar{Short: "upP"}.Parse(c.Args).Operand(1), "-"))
	case "openssl":
		if !slices.Contains(c.Args, "s_client") {
			return false
		}
		in.deliver(c, "-")
	case "aws", "gsutil", "gcloud", "az", "azcopy", "rclone", "s3cmd", "s5cmd", "mc", "gh", "glab", "ipfs":
		return in.cloud(c)
	default:
		return false
	}
	return true
}

// fetchTo delivers to a target if there is one, else to standard output or under each URL's own name.
func (in *interpreter) fetchTo(c *Command, target, dir string, urls []string, prints bool) {
	switch {
	case target == "-" || (target == "" && prints):
		in.deliver(c, "-")
	case target != "":
		in.deliver(c, under(dir, target))
	default:
		for _, address := range urls {
			if strings.Contains(address, "/") || !Known(address) {
				in.deliver(c, under(dir, remoteName(address)))
				if _, query, ok := strings.Cut(address, "?"); ok && c.Name == "wget" { // it keeps the query in the name
					in.write(in.create(under(dir, remoteName(address)+"?"+query), false), in.download(c))
				}
			}
		}
	}
}

// CurlArguments reads curl's words.
func CurlArguments(args []string) Arguments {
	return Grammar{
		Short: "AbcCdDeEFHKmoPQrtTuUwxXyYz",
		Long: "output output-dir url header data data-raw data-binary data-ascii data-urlencode json form " +
			"form-string request user user-agent referer cookie cookie-jar config upload-file write-out max-time " +
			"connect-timeout retry retry-delay retry-max-time proxy proto proto-redir resolve connect-to cacert " +
			"capath cert key dump-header range unix-socket abstract-unix-socket max-redirs limit-rate netrc-file " +
			"oauth2-bearer noproxy interface max-filesize",
	}.Parse(args)
}

func (in *interpreter) curl(c *Command) {
	a := CurlArguments(c.Args)
	if a.Has("-V --version -h --help") {
		return
	}
	in.uses(c, Read, a.Values("-T --upload-file -K --config --netrc-file")...)
	hasForm := a.Has("-F --form")
	const sendsValue = "-d --data --data-binary --data-ascii --data-urlencode --json -H --header -F --form"
	for _, value := range a.Values(sendsValue) {
		before, file, ok := strings.Cut(value, "@")
		if ok && (before == "" || (strings.HasSuffix(before, "=") && hasForm)) {
			file, _, _ = strings.Cut(file, ";")
			in.uses(c, Read, file)
		}
	}
	dir, urls := a.Value("--output-dir"), slices.Concat(a.Operands, a.Values("--url"))
	if len(urls) == 1 && strings.HasPrefix(urls[0], "file:///") {
		if file, err := url.PathUnescape(urls[0][len("file://"):]); err == nil {
			in.uses(c, Read, file)
		}
		in.printDerived("")
		return
	}
	targets := a.Values("-o --output")
	for _, target := range targets {
		in.fetchTo(c, target, dir, nil, false)
	}
	if saves := a.Has("-O --remote-name --remote-name-all"); saves || len(targets) < max(len(urls), 1) {
		in.fetchTo(c, "", dir, urls, !saves)
	} else {
		in.printDerived("") // -w
	}
}

func (in *interpreter) wget(c *Command) {
	a := Grammar{
		Short: "OoaPiBtTwQUeAlRDIXn",
		Long: "output-document output-file directory-prefix input-file header user-agent post-data post-file " +
			"body-file tries timeout user password method referer",
	}.Parse(c.Args)
	in.uses(c, Read, a.Values("-i --input-file --post-file --body-file")...)
	if target := a.Value("-O --output-document"); target != "" {
		in.deliver(c, target)
	} else if !a.Has("--spider") {
		in.fetchTo(c, "", a.Value("-P --directory-prefix"), a.Operands, false)
	}
}

// serve runs a program whose standard input is a connection.
func (in *interpreter) serve(c *Command, code string) {
	in.subshell(func() {
		in.fds[0] = in.streamOf(in.download(c))
		in.childShell(c, code, nil)
	})
}

func (in *interpreter) socat(c *Command) {
	code, target, remote := "", "-", false
	for _, address := range c.Args {
		kind, rest, _ := strings.Cut(address, ":")
		switch kind = strings.ToLower(kind); {
		case kind == "exec" || kind == "system" || kind == "shell":
			code, _, _ = strings.Cut(rest, ",")
			code = strings.Trim(code, `'"`)
		case kind == "create" || (kind == "open" && strings.Contains(rest, ",creat")):
			target, _, _ = strings.Cut(rest, ",")
		case strings.HasPrefix(kind, "tcp"), strings.HasPrefix(kind, "udp"),
			strings.HasPrefix(kind, "openssl"), kind == "ssl":
			remote = true
		}
	}
	if remote {
		in.serve(c, code)
		in.deliver(c, target)
	}
}

// cloud models the clients of object stores and code hosts.
func (in *interpreter) cloud(c *Command) bool {
	a := Grammar{
		Short: "ORpDqHXfFnco",
		Long: "profile region endpoint-url bucket key output pattern dir repo jq file name container-name " +
			"account-name project exclude include query",
	}.Parse(c.Args)
	verb := slices.IndexFunc(a.Operands, func(word string) bool {
		return OneOf(word, "cat cp copy copyto copyurl sync get get-object download api view "+
			"get-parameter get-secret-value")
	})
	if verb < 0 {
		return false
	}
	from, last := a.Operand(verb+1), a.Operand(len(a.Operands)-1)
	switch a.Operands[verb] {
	case "cat", "api", "view", "get-parameter", "get-secret-value":
		in.deliver(c, "-")
	case "get-object":
		in.deliver(c, last)
	case "download":
		if target := a.Value("-O -f --file --output -p --pattern"); target != "" && a.Value("-O --output") != "-" {
			in.deliver(c, under(a.Value("-D --dir"), target))
		} else {
			in.deliver(c, "-")
		}
	default:
		switch {
		case !strings.Contains(from, ":") && c.Name != "mc":
			in.uses(c, Read, from)
		case last == "-" || last == from:
			in.fetchTo(c, "", "", []string{from}, last == "-")
		case strings.Contains(last, ":"):
		case a.Operands[verb] == "sync" || a.Has("--recursive"):
			in.noteArchive(in.download(c), last, from)
		default:
			in.place(c, in.streamOf(in.download(c)), from, last)
		}
	}
	return true
}
