// Lists and calls lena-exec's tools with both major versions of the official
// TypeScript client, which also checks each result against its output schema.
import assert from "node:assert/strict";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Transport1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Transport2 } from "@modelcontextprotocol/client/stdio";

for (const [version, Client, Transport, elicit, options] of [
  ["1", Client1, Transport1, ElicitRequestSchema, {}],
  ["2", Client2, Transport2, "elicitation/create", { versionNegotiation: { mode: "auto" } }],
]) {
  const client = new Client({ name: "test", version }, { capabilities: { elicitation: { form: {} } }, ...options });
  client.setRequestHandler(elicit, ({ params }) =>
    params.message.includes("target=staging") ? { action: "accept", content: { approve: true } } : { action: "decline" });
  await client.connect(new Transport({ command: "lena-exec", args: ["mcp"], env: process.env }));
  const call = (name, args) => client.callTool({ name, arguments: args });

  const { tools } = await client.listTools();
  assert.deepEqual(tools.map((tool) => tool.name), ["deploy", "greet", "read_file", "run_shell", "write_file"]);

  const greeting = await call("greet", { name: "ada", reason: "be polite" });
  assert.equal(greeting.structuredContent.exit_code, 0);
  assert.match(greeting.content[0].text, /^<(untrusted-\w+) .*\nhello ada\n<\/\1>$/);

  const refusal = await call("read_file", { path: ".env" });
  assert.equal(refusal.isError, true);
  assert.equal(refusal.structuredContent.rule, "deny_globs:**/.env");

  assert.equal((await call("deploy", { target: "staging" })).structuredContent.exit_code, 0);
  assert.equal((await call("deploy", { target: "production" })).isError, true);

  await client.close();
  console.log(`version ${version} passed`);
}
