// Code generated from profiles/*.yaml by go generate. DO NOT EDIT.

package manifest

func flattenedProfile(name string) settings {
	at := func(line int) Origin { return Origin{"profile " + name, line} }
	switch name {
	case "dev":
		return settings{
			{[]string{"agent"}, []Value{{"dev", at(3)}}, at(3)},
			{[]string{"default"}, []Value{{"allow", at(4)}}, at(4)},
			{[]string{"tools"}, []Value{}, at(5)},
			{[]string{"tools", "read_file"}, []Value{}, at(6)},
			{[]string{"tools", "read_file", "allow"}, []Value{{"true", at(7)}}, at(7)},
			{[]string{"tools", "read_file", "args", "path"}, []Value{}, at(9)},
			{[]string{"tools", "read_file", "args", "path", "must_be_within"}, []Value{{"${REPO_ROOT}", at(10)}}, at(10)},
			{[]string{"tools", "write_file"}, []Value{}, at(11)},
			{[]string{"tools", "write_file", "allow"}, []Value{{"true", at(12)}}, at(12)},
			{[]string{"tools", "write_file", "args", "path"}, []Value{}, at(14)},
			{[]string{"tools", "write_file", "args", "path", "must_be_within"}, []Value{{"${REPO_ROOT}", at(15)}}, at(15)},
			{[]string{"tools", "run_shell"}, []Value{}, at(16)},
			{[]string{"tools", "run_shell", "allow"}, []Value{{"true", at(16)}}, at(16)},
			{[]string{"tools", "http_get"}, []Value{}, at(17)},
			{[]string{"tools", "http_get", "allow"}, []Value{{"true", at(17)}}, at(17)},
			{[]string{"network", "loopback"}, []Value{{"true", at(19)}}, at(19)},
			{[]string{"env", "default"}, []Value{{"allow", at(21)}}, at(21)},
		}
	case "read-only":
		return settings{
			{[]string{"agent"}, []Value{{"read-only", at(3)}}, at(3)},
			{[]string{"default"}, []Value{{"deny", at(4)}}, at(4)},
			{[]string{"tools"}, []Value{}, at(5)},
			{[]string{"tools", "read_file"}, []Value{}, at(6)},
			{[]string{"tools", "read_file", "allow"}, []Value{{"true", at(7)}}, at(7)},
			{[]string{"tools", "read_file", "args", "path"}, []Value{}, at(9)},
			{[]string{"tools", "read_file", "args", "path", "must_be_within"}, []Value{{"${REPO_ROOT}", at(10)}}, at(10)},
			{[]string{"tools", "read_file", "args", "path", "deny_globs"}, []Value{{"**/.git/**", at(11)}, {"**/*_secret*", at(11)}}, at(11)},
			{[]string{"tools", "write_file"}, []Value{}, at(12)},
			{[]string{"tools", "write_file", "allow"}, []Value{{"false", at(12)}}, at(12)},
			{[]string{"tools", "run_shell"}, []Value{}, at(13)},
			{[]string{"tools", "run_shell", "allow"}, []Value{{"true", at(13)}}, at(13)},
			{[]string{"tools", "http_get"}, []Value{}, at(14)},
			{[]string{"tools", "http_get", "allow"}, []Value{{"false", at(14)}}, at(14)},
			{[]string{"network", "loopback"}, []Value{{"false", at(16)}}, at(16)},
			{[]string{"env", "default"}, []Value{{"deny", at(18)}}, at(18)},
		}
	case "pr-reviewer":
		return settings{
			{[]string{"agent"}, []Value{{"pr-reviewer", at(3)}}, at(3)},
			{[]string{"extends"}, []Value{{"read-only", at(4)}}, at(4)},
			{[]string{"tools"}, []Value{}, at(5)},
			{[]string{"tools", "run_shell"}, []Value{}, at(6)},
			{[]string{"tools", "run_shell", "allow"}, []Value{{"false", at(6)}}, at(6)},
		}
	}
	return nil
}
