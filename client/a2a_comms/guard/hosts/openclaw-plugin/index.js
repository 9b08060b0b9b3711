// This plugin holds no rule: it pipes each event to a2a-hook, and returns what that prints.
import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";
import { definePluginEntry } from "openclaw/plugin-sdk/plugin-entry";

// This is above the hook's own timeout and below the host's, which would skip a late handler.
const TIMEOUT_MS = 10_000;
const CONTEXT = ["agentId", "sessionKey", "sessionId", "runId"];
const HOOKS = {
  before_tool_call: {
    fields: ["toolName", "params", "toolKind"],
    failed: (reason) => ({ block: true, blockReason: reason }),
  },
  before_prompt_build: {
    fields: [],
    failed: (reason) => ({ prependSystemContext: `Every tool call will be refused. ${reason}` }),
  },
  message_sending: {
    fields: ["content"],
    failed: (reason) => ({ cancel: true, cancelReason: reason }),
  },
};

function pick(source, names) {
  return Object.fromEntries(names.map((name) => [name, source?.[name]]));
}

function runHook({ command = "a2a-hook", policy }, input) {
  const words = ["openclaw", ...(policy ? ["--policy", policy] : [])];
  const options = { timeout: TIMEOUT_MS, killSignal: "SIGKILL", maxBuffer: 4 << 20 };
  return new Promise((resolve, reject) => {
    const child = execFile(command, words, options, (error, stdout) =>
      error ? reject(error) : resolve(stdout),
    );
    // A write error is ignored, since a hook that stops reading has printed its refusal or failed.
    child.stdin.on("error", () => {});
    child.stdin.end(input);
  });
}

export default definePluginEntry({
  id: "a2a-guard",
  name: "A2A Comms guard",
  description: "Puts tool calls and outgoing messages before the guard, and gives sessions its rules.",
  register(api) {
    const config = api.pluginConfig ?? {};
    const workspace =
      config.workspace ??
      api.config?.agents?.defaults?.workspace ??
      join(homedir(), ".openclaw", "workspace");
    for (const [hook, { fields, failed }] of Object.entries(HOOKS)) {
      api.on(hook, async (event, ctx) => {
        try {
          const cwd = (ctx?.workspaceDir ?? workspace).replace(/^~(?=\/|$)/, homedir());
          const input = { hook, event: pick(event, fields), ctx: pick(ctx, CONTEXT), cwd };
          const printed = await runHook(config, JSON.stringify(input));
          return printed.trim() ? JSON.parse(printed) : undefined;
        } catch (error) {
          return failed(`guard.failed: a2a-hook gave no verdict (${error.code ?? error.name}).`);
        }
      });
    }
  },
});
