package manifest

import (
	"slices"
	"strings"

	"lena-exec/rules"
)

// require lays the machine's required settings over all others. Where both set a value, the stricter holds.
func (l *loader) require(all settings) (settings, error) {
	required, err := l.readRequired()
	if required == nil {
		return all, err
	}
	if l.required, err = l.buildRequired(required); err != nil {
		return nil, err
	}
	if err := l.required.checkVariables(l.used); err != nil {
		return nil, err
	}
	l.protected = append(l.protected, l.required.File) // it may be a link to elsewhere
	all = makeWayFor(all, required)
	var top settings
	for _, s := range required {
		if len(s.Key) == 2 && s.Key[0] == "tools" && all.find(s.Key...) == nil {
			all = append(all, s, says("implied", "tools.NAME.allow", allowsUnlisted(all)))
			all[len(all)-1].Key[1] = s.Key[1] // a tool's name may hold a dot
		}
		own := all.find(s.Key...)
		switch {
		case s.Key[0] == "agent":
		case !l.yieldsTo(s, own):
			top = append(top, s)
			l.noteOverridden(own, s)
		case s.Key[0] == "rules" && own == nil:
			top = append(top, says("default", s.Name(), string(rules.Deny)))
		}
	}
	return l.keepInside(all).under(top), nil
}

func allowsUnlisted(all settings) string {
	if stated := all.find("default"); stated != nil && stated.text() == "allow" {
		return "true"
	}
	return "false"
}

// yieldsTo reports whether the user's own setting, which may be nil, is stricter than the required one.
func (l *loader) yieldsTo(required Setting, own *Setting) bool {
	f := required.field()
	if f == ruleField.child("decision") && own == nil {
		return rules.DeniesByDefault(required.Key[1]) && required.text() == string(rules.Ask)
	}
	if own == nil || required.Key[0] == "audit" {
		return false
	}
	switch f.kind {
	case permission, choice:
		return strictness(own.text()) > strictness(required.text())
	case size, duration, count:
		return l.amount(*own) < l.amount(required)
	}
	return false
}

// amount is the size, time or count that a setting gives. A bad one is zero, and is reported by build.
func (l *loader) amount(s Setting) int64 {
	b := builder{machine: l.machine}
	var amount int64
	switch s.field().kind {
	case size:
		amount = b.size(s)
	case duration:
		amount = int64(b.duration(s))
	default:
		amount = int64(b.count(s, 0))
	}
	if b.err != nil {
		return 0
	}
	return amount
}

// noteOverridden tells of a flag or a manifest's line that does not have the effect that it asks for.
func (l *loader) noteOverridden(own *Setting, required Setting) {
	if own == nil || len(own.Values) != 1 || own.text() == strings.Join(required.texts(), "") {
		return
	}
	if own.Key[0] == "limits" && l.amount(*own) == l.amount(required) {
		return
	}
	if own.Key[0] == "limits" || own.Name() == "audit.path" {
		l.notices = append(l.notices, own.Origin.String()+" does not apply: "+required.Origin.String()+" sets "+
			required.Name()+" to "+required.text())
	}
}

// makeWayFor takes out the user's settings that would otherwise be mixed with required ones.
func makeWayFor(all, required settings) (kept settings) {
	requiresLog := slices.ContainsFunc(required, func(s Setting) bool { return s.Key[0] == "audit" })
	for _, s := range all {
		sharesRuleName := s.Key[0] == "rules" && required.find("rules", s.Key[1], "program") != nil
		switch {
		case requiresLog && s.Key[0] == "audit" && s.Key[1] != "path":
			continue // keep: 1 and a small rotate_size would empty the log
		case sharesRuleName && all.find("rules", s.Key[1], "program") == nil:
			continue // it only tries to set the required rule
		case sharesRuleName:
			s.Key = slices.Concat([]string{"rules", s.Key[1] + "-own"}, s.Key[2:])
		}
		kept = append(kept, s)
	}
	return kept
}

// keepInside turns each rule that would run a program outside into a refusal, if
// something is required that only the sandbox can enforce.
func (l *loader) keepInside(all settings) settings {
	if !l.required.needsSandbox() {
		return all
	}
	all = slices.Clone(all)
	for _, s := range all {
		if s.field() != ruleField.child("outside") || s.text() != "true" {
			continue
		}
		for _, pair := range [][2]string{
			{"outside", "false"},
			{"decision", string(rules.Deny)},
			{"message", "nothing runs outside the sandbox here, where " + l.required.File + " would not hold"},
		} {
			forced := says("implied by "+l.required.File, "rules.NAME."+pair[0], pair[1])
			forced.Key[1] = s.Key[1]
			if old := all.find(forced.Key...); old != nil {
				*old = forced
			} else {
				all = append(all, forced)
			}
		}
	}
	return all
}
