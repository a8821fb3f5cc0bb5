// Written by "lena-exec init opencode", which replaces it each time.
import { execFile } from "node:child_process"

const launcher = "LAUNCHER"

// Rejects unless the hook ran and succeeded. OpenCode would fall back to an
// ordinary shell if the launcher were gone; this refuses the call first.
const ask = (call) =>
  new Promise((resolve, reject) => {
    const hook = execFile(launcher, ["hook", "opencode", "--wired"], { maxBuffer: Infinity }, (error, stdout, stderr) =>
      error ? reject(new Error(`lena-exec: denied: the hook could not run: ${stderr || error.message}`)) : resolve(stdout),
    )
    hook.stdin.on("error", () => {}) // it answered before it had read everything
    hook.stdin.end(JSON.stringify(call))
  })

export const LenaExec = async ({ directory }) => ({
  config: async (config) => {
    config.shell = launcher
    // OpenCode would take these programs from the workspace, and run them outside the sandbox.
    config.formatter = false
    config.lsp = false
  },
  "tool.execute.before": async ({ tool, sessionID }, { args }) => {
    const call = { session_id: sessionID, cwd: directory, own_programs: "off", tool_name: tool, tool_input: args ?? {} }
    const answer = JSON.parse((await ask(call)) || "{}")
    if (answer.decision) throw new Error(answer.reason)
    Object.assign(args ?? {}, answer.hookSpecificOutput?.tool_input)
  },
})
