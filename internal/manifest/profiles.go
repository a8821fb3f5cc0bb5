package manifest

import "embed"

//go:generate go test -run TestFlattenedProfilesAgreeWithTheirYAML -update

//go:embed profiles/*.yaml
var profileFiles embed.FS

const defaultProfile = "dev"

// ProfileNames lists the built-in profiles.
func ProfileNames() []string { return []string{defaultProfile, "read-only", "pr-reviewer"} }

// ProfileSource returns the manifest that defines a built-in profile.
func ProfileSource(name string) ([]byte, error) {
	source, err := profileFiles.ReadFile("profiles/" + name + ".yaml")
	if err != nil {
		return nil, unknownProfile(name)
	}
	return source, nil
}
