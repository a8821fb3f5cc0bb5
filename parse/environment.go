package parse

import "slices"

// LookupEnv returns a variable's value from NAME=value entries. Of several
// entries for one name the last counts, as it does for bash.
func LookupEnv(env []string, name string) (value string, found bool) {
	for _, entry := range slices.Backward(env) {
		if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
			return entry[len(name)+1:], true
		}
	}
	return "", false
}
