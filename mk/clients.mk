# The versions that the wiring is tested with. To try others:
#   make test-clients CLIENTS='@openai/codex@latest ...'
CLIENTS ?= @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5 \
	@github/copilot@1.0.102

.PHONY: test-clients

# Fresh installs of the agent clients (1 GB), each run against a mock model.
test-clients:
	@command -v npm >/dev/null || { echo "test-clients needs npm, and Node.js 20 or later" >&2; exit 1; }
	dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && chmod 755 "$$dir" && \
	npm install --prefix "$$dir" --no-audit --no-fund --loglevel=error $(CLIENTS) && \
	CI=true LENA_TEST_CLIENTS="$$dir/node_modules/.bin" CGO_ENABLED=0 \
		$(GO) test -trimpath -tags clients -count=1 -timeout=30m -v ./test/clients
