# Save as .github/workflows/review.yml, and this directory as .github/reviewer.
# Set the variable REVIEWER_IMAGE to the image that the Dockerfile builds.
name: review

# This event runs the base branch's workflow, with its secrets. So nothing from
# the pull request may run on the runner: it is only diffed, and mounted read-only.
on:
  pull_request_target:
    types: [opened, synchronize, reopened]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - name: Check out the policy from the base branch
        uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          sparse-checkout: .github/reviewer
          persist-credentials: false

      - name: Check out the pull request
        uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          path: pull-request
          fetch-depth: 0
          persist-credentials: false

      - name: Review
        shell: bash
        env:
          IMAGE: ${{ vars.REVIEWER_IMAGE }}
          BASE: ${{ github.event.pull_request.base.sha }}
          CURRENT_PR: ${{ github.event.pull_request.number }}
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
