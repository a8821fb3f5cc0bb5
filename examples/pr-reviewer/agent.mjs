// Reviews the pull request whose fenced diff is on stdin.
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { query } from "@anthropic-ai/claude-agent-sdk";

const options = {
  systemPrompt: readFileSync(new URL("system-prompt.md", import.meta.url), "utf8"),
  mcpServers: { "lena-exec": { command: "lena-exec", args: ["mcp"], alwaysLoad: true } },
  allowedTools: ["mcp__lena-exec"],
  permissionMode: "dontAsk",
  // No built-in tools, and no settings, hooks or servers from the checkout.
  tools: [],
  settingSources: [],
  strictMcpConfig: true,
  maxTurns: 100,
};

for await (const message of query({ prompt: await text(process.stdin), options })) {
  if (message.type === "result") {
    // The model's words stay out of the job's log, where a line can be a workflow command.
    console.log(`review ended: ${message.subtype}, ${message.num_turns} turns`);
    process.exitCode = message.is_error ? 1 : 0;
  }
}
