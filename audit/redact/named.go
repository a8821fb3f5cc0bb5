package redact

import "strings"

// passwordOptions are a program's short options whose value is a password.
type passwordOptions struct {
	attached string // only as -pVALUE
	separate string // also as -p VALUE
	userPair bool   // -u USER:PASSWORD
	setting  bool   // set NAME VALUE
}

func optionsOf(word string) (options passwordOptions, known bool) {
	switch word {
	case "mysql", "mysqldump", "mysqladmin", "mariadb", "mariadb-dump", "7z":
		return passwordOptions{attached: "-p"}, true
	case "sshpass", "login", "mongo", "mongosh", "mongodump": // login: docker, podman, helm, az
		return passwordOptions{separate: "-p"}, true
	case "redis-cli", "valkey-cli":
		return passwordOptions{separate: "-a"}, true
	case "zip", "unzip", "sqlcmd":
		return passwordOptions{separate: "-P"}, true
	case "set": // aws configure, npm config
		return passwordOptions{setting: true}, true
	case "curl":
		return passwordOptions{userPair: true}, true
	}
	return passwordOptions{}, false
}

// named looks for a secret that the word at text[start:end] announces.
func (s *search) named(start, end int) {
	word := s.text[start:end]
	if options, known := optionsOf(word); known {
		s.options = options
		return
	}
	if word[0] == '-' && s.option(start, end) {
		return
	}
	next := byteAt(s.text, end)
	if !isOneOf(next, "=: \t\"'\\") {
		return
	}
	sqlKeyword := word == "PASSWORD" || (word == "BY" && strings.HasSuffix(s.text[:start], "IDENTIFIED "))
	switch {
	case word == "Bearer" && next == ' ':
		s.value(end+1, looksGenerated)
	case word == "pass" && next == ':': // openssl
		s.value(end+1, isLiteral)
	case sqlKeyword && strings.HasPrefix(s.text[end:], " '"):
		s.value(end+1, isLiteral)
	case next == '=' && mayNameKey(word):
		s.value(end+1, func(value string) bool { return len(value) >= 2*minDistinctive && looksGenerated(value) })
	default:
		isFileName := byteAt(s.text, start-1) == '/' && next != '='                              // "/etc/passwd: denied"
		isExpansion := byteAt(s.text, start-1) == '$' || strings.HasSuffix(s.text[:start], "${") // "${TOKEN:-}"
		if kind := kindOfName(word); kind != plainName && !isFileName && !isExpansion {
			s.assigned(start, end, kind)
		}
	}
}

// mayNameKey knows names such as STRIPE_KEY, whose value must show whether it is a secret.
func mayNameKey(word string) bool {
	return strings.HasSuffix(word, "_KEY") && !strings.Contains(word, "CACHE") && !strings.Contains(word, "PUBLIC") &&
		kindOfName(word) == plainName
}

// assigned looks for the value given to the credential's name at text[start:end].
func (s *search) assigned(start, end int, kind nameKind) {
	word := s.text[start:end]
	afterQuote := s.skip(end, `\"'`)
	operator := s.skip(afterQuote, " \t")
	if strings.HasPrefix(s.text[operator:], "\\\n") {
		operator = s.skip(operator+2, " \t")
	}
	sign, afterSign, value := byteAt(s.text, operator), byteAt(s.text, operator+1), s.skip(operator+1, " ")
	unquoted := afterQuote == end
	takesValue := word[0] == '-' && !strings.HasPrefix(word, "--no-") && !strings.HasPrefix(word, "--ask-")
	switch {
	case sign == '=' && operator == end && afterSign != '=':
		s.value(end+1, isLiteral)
	case sign == ':' && (word == "PASS" || byteAt(s.text, start-1) == ':'):
		// A test's verdict, or a name such as user:password:reset.
	case sign == ':' && s.header(word, value):
	case sign == ':' && kind == secretName && !isOneOf(afterSign, ":="):
		s.value(value, isLiteral)
	case sign == ':' || sign == '=':
		// Source code or prose, unless the value is a string or looks generated.
		if isOneOf(byteAt(s.text, s.skip(value, `\`)), `"'`) {
			s.value(value, isLiteral)
		} else {
			s.value(value, looksGenerated)
		}
	case takesValue && unquoted && sign != '-':
		s.value(operator, isLiteral)
	case s.options.setting && kind == secretName && unquoted:
		s.value(operator, looksGenerated)
	}
}

// option handles the flags whose meaning depends on the program.
func (s *search) option(start, end int) bool {
	word, options := s.text[start:end], s.options
	endsInU := strings.HasSuffix(word, "u") && !strings.HasPrefix(word, "--") // -u, -su
	switch {
	case options.userPair && (word == "--user" || word == "--proxy-user" || endsInU):
		s.userPair(s.skip(end, " ="))
	case options.userPair && strings.HasPrefix(word, "-u"):
		s.userPair(start + 2)
	case word == options.separate:
		s.value(s.skip(end, " "), isLiteral)
		s.options = passwordOptions{} // the next -p is ssh's port
	case len(word) >= 2 && (word[:2] == options.attached || word[:2] == options.separate):
		s.value(start+2, isLiteral)
	default:
		return false
	}
	return true
}

func (s *search) userPair(at int) {
	pair := s.valueAt(at)
	if user, password, _ := strings.Cut(s.text[pair.start:pair.end], ":"); isLiteral(password) {
		s.found = append(s.found, span{pair.start + len(user) + 1, pair.end})
	}
}

// header handles the HTTP headers whose value has several words.
func (s *search) header(name string, at int) bool {
	at = s.skip(at, `\"'`)
	switch strings.ToLower(name) {
	case "authorization", "proxy-authorization":
		switch scheme := s.leading(s.text[at:], ""); strings.ToLower(scheme) {
		case "bearer", "basic", "token", "digest", "negotiate", "ntlm", "bot", "apikey", "key", "oauth":
			at = s.skip(at+len(scheme), " ")
		}
		s.value(at, isLiteral)
	case "cookie", "set-cookie":
		for {
			at += len(s.leading(s.text[at:], "_-."))
			if byteAt(s.text, at) != '=' {
				break
			}
			s.value(at+1, isLiteral)
			if byteAt(s.text, s.valueEnd) != ';' {
				break
			}
			at = s.skip(s.valueEnd+1, " ")
		}
	default:
		return false
	}
	return true
}

func (s *search) skip(at int, set string) int {
	for at < len(s.text) && strings.IndexByte(set, s.text[at]) >= 0 {
		at++
		s.lookedAhead++
	}
	return min(at, len(s.text))
}

// value marks the value at an offset, if isSecret takes it for one.
func (s *search) value(at int, isSecret func(string) bool) {
	value := s.valueAt(at)
	text := s.text[value.start:value.end]
	if byteAt(s.text, value.start-1) == '\'' && text != strings.ToUpper(text) && isAlnum(byteAt(text, 1)) {
		text = strings.TrimPrefix(text, "$") // in single quotes it names no variable
	}
	const minClassified = 4
	if isSecret(text) && (!s.classifying || len(text) >= minClassified) {
		s.found = append(s.found, value)
	}
}

// valueAt finds the extent of a word or a quoted string. So that redaction
// does not swallow commands, a value ends before a substitution, at the end of
// its line, and at an operator next to a space.
func (s *search) valueAt(start int) span {
	quote := s.skip(start, `\`)
	for _, opening := range [...]string{`$'`, `'\''`, `'"'"'`} {
		if strings.HasPrefix(s.text[start:], opening) {
			quote = start + len(opening) - 1
		}
	}
	stops, single := " \t\r\n\"';&|<>()", false
	if c := byteAt(s.text, quote); (c == '"' || c == '\'') && !isSpace(byteAt(s.text, quote+1)) {
		start, stops, single = quote+1, "\r\n"+string(c), c == '\''
	}
	end := start
	for ; end < len(s.text) && !isOneOf(s.text[end], stops); end++ {
		c, next := s.text[end], byteAt(s.text, end+1)
		opensSubstitution := c == '`' || (c == '$' && next == '(')
		substitutes := opensSubstitution && (!single || end == start)
		separates := isOneOf(c, ";|&") && (isSpace(next) || isSpace(byteAt(s.text, end-1)))
		escapesEnd := c == '\\' && isOneOf(next, "\"\n")
		if substitutes || separates || escapesEnd {
			break
		}
		if c == '\\' && !single && end+1 < len(s.text) {
			end++
		}
	}
	s.valueEnd = end
	s.lookedAhead += end - start
	return span{start, end}
}

// isLiteral reports whether a value can be a secret itself, and not the name or place of one.
func isLiteral(value string) bool {
	isPlaceholder := strings.Trim(value, "{}[],=*") == "" || strings.HasPrefix(value, Mark) ||
		strings.Trim(value, "'`;") == "NAME=HOST" // as hints spell --credential
	return !isPlaceholder && !isSetting(value) && !isReference(value) && !isPath(value)
}

func looksGenerated(value string) bool {
	isNoWord := hasDigit(value) || len(value) >= 32
	return isNoWord && len(value) >= minDistinctive && isLiteral(value) && leading(value, "+/=_-.~!@#%") == value
}

// isReference reports whether a value is $NAME, ${...} or a substitution.
func isReference(value string) bool {
	name, found := strings.CutPrefix(value, "$")
	return found && (isOneOf(byteAt(name, 0), "{(") || leading(name, "_") == name)
}

// isPath does not take a base64 secret that starts with a slash for a path.
func isPath(value string) bool {
	if strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") || strings.HasPrefix(value, "~/") {
		return true
	}
	rest, absolute := strings.CutPrefix(value, "/")
	top, _, nested := strings.Cut(rest, "/")
	return absolute && nested && len(top) >= 3 && strings.Trim(top, "abcdefghijklmnopqrstuvwxyz") == ""
}
