# Build in this directory, after putting lena-exec and ruff here:
#   cp "$(command -v lena-exec)" "$(command -v ruff)" . && docker build -t pr-reviewer .
FROM node:22-bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl jq \
 && rm -rf /var/lib/apt/lists/*
COPY lena-exec ruff /usr/local/bin/

WORKDIR /opt/reviewer
COPY package.json ./
RUN npm install --ignore-scripts --no-audit --no-fund
COPY agent.mjs system-prompt.md manifest.yaml post-comment ./

USER node
WORKDIR /checkout
ENV LENA_WORKSPACE=/checkout \
    LENA_MANIFEST=/opt/reviewer/manifest.yaml \
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
ENTRYPOINT ["lena-exec", "--entrypoint", "--"]
CMD ["node", "/opt/reviewer/agent.mjs"]
