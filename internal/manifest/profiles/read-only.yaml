# Looking at a project without changing it. Git's own files are hidden, since
# they hold every secret that was ever committed.
agent: read-only
default: deny
tools:
  read_file:
    allow: true
    args:
      path:
        must_be_within: "${REPO_ROOT}"
        deny_globs: ["**/.git/**", "**/*_secret*"]
  write_file: { allow: false }
  run_shell: { allow: true }
  http_get: { allow: false }
network:
  loopback: false
env:
  default: deny
