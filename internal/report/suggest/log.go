package suggest

import (
	"fmt"
	"os"
	"slices"

	"lena-exec/audit"
	"lena-exec/internal/manifest"
)

// FromLog makes the suggestion for the denials that the filter selects. If it
// names neither a run nor a time, they are those of the last run that has any;
// where that run has no name, those of the day up to the last denial.
// One manifest comes out, so only one workspace and policy go in: those of the
// last denial, unless the operator chooses the policy.
func FromLog(log *audit.Snapshot, filter audit.Filter, options manifest.Options) (*Suggestion, error) {
	filter.Denied = true
	var last *audit.Record
	err := each(log, filter, 1, func(v *audit.Invocation) { last = &v.Start.Record })
	if err != nil || last == nil {
		return &Suggestion{}, err
	}
	switch {
	case filter.RunID != "" || !filter.Since.IsZero():
	case last.NamesRun():
		filter.RunID = audit.Original(last.RunID)
	default:
		filter.Since = last.Time.AddDate(0, 0, -1)
	}
	policy, err := policyOf(last, options)
	if err != nil {
		return nil, err
	}
	needs, foreign := newNeeds(policy), 0
	chosen := options.Manifest != "" || options.Profile != ""
	err = each(log, filter, 0, func(v *audit.Invocation) {
		if s := v.Start; s.Workspace == last.Workspace &&
			(chosen || (s.Policy == last.Policy && s.Manifest == last.Manifest)) {
			needs.add(v)
		} else {
			foreign++
		}
	})
	suggestion := needs.suggest()
	suggestion.Foreign = foreign
	return suggestion, err
}

func each(log *audit.Snapshot, filter audit.Filter, limit int, visit func(*audit.Invocation)) error {
	selection, err := log.Select(filter, limit)
	if err != nil {
		return err
	}
	return selection.Each(func(v *audit.Invocation) error {
		visit(v)
		return nil
	})
}

// policyOf loads the policy that an invocation ran under, unless the operator names one.
func policyOf(start *audit.Record, options manifest.Options) (*manifest.Policy, error) {
	if options.Manifest == "" && options.Profile == "" {
		if options.Manifest = audit.Original(
			start.Manifest,
		); options.Manifest == "" &&
			slices.Contains(manifest.ProfileNames(), start.Policy) {
			options.Profile = start.Policy
		}
	}
	options.Workspace = audit.Original(start.Workspace)
	if _, err := os.Stat(options.Workspace); err != nil {
		options.Workspace = "" // the log of another machine: the current checkout stands in
	}
	policy, err := manifest.Load(options)
	if err != nil {
		return nil, fmt.Errorf("cannot load the run's policy: %s", audit.Printable(err.Error()))
	}
	return policy, nil
}
