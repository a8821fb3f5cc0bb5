//go:build registry

package network

import (
	"os/exec"
	"strings"
	"testing"

	"lena-exec/test/testbed"
)

func TestRegistryForCargo(t *testing.T) {
	w := isolate(t, "rustc")
	if w == nil {
		return
	}
	a, bed := w.serveMirror(), testbed.New(t, testbed.Self())
	a.user(bed)
	sysroot, err := exec.Command("rustc", "--print", "sysroot").Output() // past rustup, which a scratch home would confuse
	w.check(err)
	toolchain := strings.TrimSpace(string(sysroot)) + "/bin"
	bed.Setenv("PATH", toolchain+":"+bed.Getenv("PATH"))
	bed.Write(home(bed, ".cargo/config.toml"), "[source.crates-io]\nreplace-with = 'our-own'\n"+
		"[registry]\nglobal-credential-providers = ['cargo:token']\n[registries.our-own]\nindex = 'sparse+"+mirror+"/cargo/'\n")
	bed.Write(home(bed, ".cargo/credentials.toml"), "[registries.our-own]\ntoken = '"+token+"'\n")
	bed.Write("Cargo.toml", "[package]\nname = 'app'\nversion = '1.0.0'\n[dependencies]\ndemo = '1'\n")
	bed.Write("src/lib.rs", "")
	if said := allowPackages(t, bed, toolchain+"/cargo"); strings.Count(said, "granted") != 3 {
		t.Errorf("want the index, its files' host and its login:\n%s", said)
	}
	bed.Works("cargo fetch")
	w.expect(t, "GET crates.wild.test/demo/1.0.0/download anonymous")
	holdsNoToken(t, bed, "$CARGO_HOME/config.toml")
}

func TestRegistryForMaven(t *testing.T) {
	w := isolate(t, "mvn", "keytool")
	if w == nil {
		return
	}
	a, bed := w.serveMirror(), testbed.New(t, testbed.Self())
	a.user(bed)
	bed.Setenv("MAVEN_OPTS", "-Duser.home="+bed.Getenv("HOME")) // Java does not go by $HOME
	bed.Write(home(bed, ".m2/settings.xml"), `<settings><mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>`+mirror+
		`/maven</url></mirror></mirrors><servers><server><id>ours</id><username>me</username><password>`+token+
		`</password></server></servers></settings>`)
	bed.Write("pom.xml", pom("<parent><groupId>t</groupId><artifactId>p</artifactId><version>1</version></parent><artifactId>app</artifactId>"))
	if said := allowPackages(t, bed, "mvn", "java", "dirname", "uname", "ls", "expr", "which"); strings.Count(said, "granted") != 2 {
		t.Errorf("want the mirror and its login:\n%s", said)
	}
	bed.Works("mvn -B -q validate")
	w.expect(t, "GET "+mirrorHost+"/maven/t/p/1/p-1.pom signed-in")
	holdsNoToken(t, bed, "$MAVEN_USER_HOME/settings.xml")
}
