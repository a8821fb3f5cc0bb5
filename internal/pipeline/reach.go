package pipeline

import (
	"fmt"

	"lena-exec/audit"
	"lena-exec/internal/manifest"
	"lena-exec/internal/sandbox/proc"
)

// grantsHeld lists what sets this sandbox apart from the workspace's others, so that no narrower one
// reaches its processes. It leaves out the few files of a client's wrapper, which differ for each call.
func (in *invocation) grantsHeld() proc.Grants {
	policy := in.session.Policy
	grants := []manifest.Grant{
		{Hosts: policy.Network.Allow, Credentials: policy.Network.Credentials, Env: policy.Env.Allow},
		{Read: policy.Paths.Read.Within, Write: policy.Paths.Write.Within},
		{Read: policy.Paths.Read.Granted, Write: policy.Paths.Write.Granted},
		{Read: policy.Paths.Read.Except, Write: policy.Paths.Write.Except},
		{Hosts: policy.Network.UnixSockets},
		policy.Tools[in.Tool].Grant,
	}
	if in.Entry == audit.EntryEntrypoint {
		grants = append(grants, policy.Entrypoint)
	}
	var texts []string
	add := func(kind string, names []string) {
		for _, name := range names {
			if kind != "read" || name != policy.Paths.Root {
				texts = append(texts, kind+" "+name)
			}
		}
	}
	for _, grant := range grants {
		add("host", grant.Hosts)
		add("env", grant.Env)
		add("read", grant.Read)
		add("write", grant.Write)
		for _, credential := range grant.Credentials {
			texts = append(texts, fmt.Sprint("credential ", credential.Name, credential.Hosts))
		}
	}
	return proc.HashGrants(texts)
}
