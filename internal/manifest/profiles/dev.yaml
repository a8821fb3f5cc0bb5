# Everyday work on a project that you trust. Secret and protected files are
# built in, so no manifest needs to list them.
agent: dev
default: allow
tools:
  read_file:
    allow: true
    args:
      path:
        must_be_within: "${REPO_ROOT}"
  write_file:
    allow: true
    args:
      path:
        must_be_within: "${REPO_ROOT}"
  run_shell: { allow: true }
  http_get: { allow: true } # only to the hosts of network.allow
network:
  loopback: true
env:
  default: allow
