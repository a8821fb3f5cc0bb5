# Save as .github/workflows/review.yml, beside request.yml, and this directory as .github/reviewer.
# Set the variable REVIEWER_IMAGE to the image that the Dockerfile builds.
name: review

# This event runs the default branch's workflow, with its secrets. So nothing from
# the pull request may run on the runner: it is only diffed, and mounted read-only.
on:
  workflow_run:
    workflows: [request review]
    types: [completed]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: review-${{ github.event.workflow_run.head_repository.full_name }}-${{ github.event.workflow_run.head_branch }}
  cancel-in-progress: true

jobs:
  review:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion == 'success'
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      # The event names no pull request that comes from a fork, and the first run's own word cannot be trusted.
      - name: Find the pull request
        id: pull
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
          HEAD: ${{ github.event.workflow_run.head_repository.owner.login }}:${{ github.event.workflow_run.head_branch }}
          HEAD_SHA: ${{ github.event.workflow_run.head_sha }}
        run: |
          gh api --method GET "repos/$GITHUB_REPOSITORY/pulls" --raw-field head="$HEAD" |
            jq --exit-status --raw-output --arg sha "$HEAD_SHA" \
              'first(.[] | select(.head.sha == $sha)) | "number=\(.number)", "base=\(.base.sha)"' >>"$GITHUB_OUTPUT"

      - name: Check out the policy from the default branch
        uses: actions/checkout@v7
        with:
          path: base
          sparse-checkout: .github/reviewer
          persist-credentials: false

      - name: Check out the pull request
        uses: actions/checkout@v7
        with:
          ref: ${{ github.event.workflow_run.head_sha }}
          allow-unsafe-pr-checkout: true # a fork's files are read, and run only inside the sandbox
          path: pull-request
          fetch-depth: 0
          persist-credentials: false

      - name: Review
        shell: bash
        env:
          IMAGE: ${{ vars.REVIEWER_IMAGE }}
          BASE: ${{ steps.pull.outputs.base }}
          CURRENT_PR: ${{ steps.pull.outputs.number }}
          GITHUB_TOKEN: ${{ github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          mkdir state
          git -C pull-request diff --no-ext-diff --no-textconv --text "$BASE...HEAD" |
            docker run --rm -i --network none --entrypoint lena-exec "$IMAGE" fence --label diff |
            docker run --rm -i --cap-drop=ALL --security-opt no-new-privileges --read-only --tmpfs /tmp \
              --user "$(id -u):$(id -g)" --pids-limit 512 --memory 4g \
              -v "$PWD/pull-request:/checkout:ro" -v "$PWD/base/.github/reviewer:/policy:ro" -v "$PWD/state:/state" \
              -e HOME=/state -e LENA_AUDIT_LOG=/state/audit.jsonl -e LENA_MANIFEST=/policy/manifest.yaml \
              -e LENA_RUN_ID="$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" -e LENA_PR_ID="$CURRENT_PR" \
              -e CURRENT_PR -e REPOSITORY="$GITHUB_REPOSITORY" -e API_URL="$GITHUB_API_URL" -e API_HOST=api.github.com \
              -e GITHUB_TOKEN -e ANTHROPIC_API_KEY "$IMAGE"

      - name: Keep the audit log
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: audit-log
          path: state/audit.jsonl*
