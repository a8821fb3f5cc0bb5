# A reviewer that can read the checkout, run one linter and comment on one pull
# request. The operator sets CURRENT_PR, REPOSITORY, API_URL and API_HOST.
agent: pr-reviewer
extends: pr-reviewer
default: deny

tools:
  read_file:
    allow: true
    args:
      path:
        must_be_within: "${REPO_ROOT}"
        deny_globs: ["**/.env", "**/.git/**", "**/*_secret*"]

  # The linter's configuration comes from the pull request, so count the linter
  # as hostile too. It gets no host, no token and nowhere to write.
  run_linter:
    allow: true
    description: Lint the whole checkout.
    args:
      config: { equals: ".lint.toml" }
    run: [ruff, check, --no-cache, --output-format=concise, "--config={config}", "."]
    timeout: 2m

  # The address comes from the operator's CURRENT_PR and never from an argument.
  post_comment:
    allow: true
    description: Post a comment on the pull request under review.
    args:
      pr_id: { equals: "${CURRENT_PR}" }
      body: { max_length: 30000, description: The comment in Markdown. }
    run:
      - "${MANIFEST_DIR}/post-comment"
      - "${API_URL}/repos/${REPOSITORY}/issues/${CURRENT_PR}/comments"
      - "--"
      - "{body}"
    read: ["${MANIFEST_DIR}/post-comment"]
    # The script gets a placeholder. The token itself goes into this one kind of request.
    hosts:
      - host: "${API_HOST}"
        methods: [POST]
        paths:
          - "/repos/${REPOSITORY}/issues/${CURRENT_PR}/comments"
          - "/api/v3/repos/${REPOSITORY}/issues/${CURRENT_PR}/comments" # GitHub Enterprise Server
    credentials:
      GITHUB_TOKEN: { hosts: ["${API_HOST}"] }
    rate_limit: { per_run: 50 }
    timeout: 30s

  write_file: { allow: false }
  run_shell: { allow: false }
  http_get: { allow: false }

# What the agent's own process gets under --entrypoint. Its tools get none of it.
entrypoint:
  hosts:
    - { host: api.anthropic.com, methods: [POST], paths: [/v1/messages, /v1/messages/count_tokens] }
  credentials:
    ANTHROPIC_API_KEY: { hosts: [api.anthropic.com] }
  env: [CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC, CLAUDE_CONFIG_DIR]
  read: ["${MANIFEST_DIR}"]
