.PHONY: demo test-agent-sdk

# The pull request reviewer, offline: a scripted model obeys a hostile pull
# request, and lena-exec's audit trail shows what came of it.
demo:
	@scripts/install-packages scripts/packages/tools.txt
	@story=$$(mktemp) && trap 'rm -f "$$story"' EXIT && \
		CI=1 DEMO_STORY=$$story CGO_ENABLED=0 $(GO) test -trimpath -count=1 -run '^TestDemo$$' ./test/tools && cat "$$story"

# The example's agent.mjs on the real Claude Agent SDK, against a mock model.
test-agent-sdk:
	CI=1 CGO_ENABLED=0 $(GO) test -trimpath -count=1 -tags agentsdk -run '^TestAgentSDK' ./test/tools
