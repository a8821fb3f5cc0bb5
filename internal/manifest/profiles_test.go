package manifest

import (
	"bytes"
	"flag"
	"fmt"
	"go/format"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated files")

// generated fails unless the file holds want, or writes it under -update.
func generated(t *testing.T, file string, want []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(file, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(file); !bytes.Equal(got, want) {
		t.Errorf("%s is out of date: run go generate ./internal/manifest", file)
	}
}

func TestFlattenedProfilesAgreeWithTheirYAML(t *testing.T) {
	code := []byte("// Code generated from profiles/*.yaml by go generate. DO NOT EDIT.\n\npackage manifest\n\n" +
		"func flattenedProfile(name string) settings {\nat := func(line int) Origin { return Origin{\"profile \" + name, line} }\nswitch name {\n")
	for _, name := range ProfileNames() {
		source, err := ProfileSource(name)
		if err != nil {
			t.Fatal(err)
		}
		flattened, err := parse(name, source)
		if err != nil {
			t.Fatal(err)
		}
		code = fmt.Appendf(code, "case %q:\nreturn settings{\n", name)
		for _, s := range flattened {
			code = fmt.Appendf(code, "{%#v, []Value{", s.Key)
			for _, v := range s.Values {
				code = fmt.Appendf(code, "{%q, at(%d)},", v.Text, v.Origin.Line)
			}
			code = fmt.Appendf(code, "}, at(%d)},\n", s.Origin.Line)
		}
		code = append(code, "}\n"...)
	}
	code, err := format.Source(append(code, "}\nreturn nil\n}\n"...))
	if err != nil {
		t.Fatal(err)
	}
	generated(t, "profiles_generated.go", code)
}
