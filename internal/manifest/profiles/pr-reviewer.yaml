# Reviewing code that anyone may have written. There is no shell: extend this
# with named tools, each with its own hosts and variables.
agent: pr-reviewer
extends: read-only
tools:
  run_shell: { allow: false }
