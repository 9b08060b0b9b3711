// An executor for the JavaScript SDK, which does what a message's first word says.
import { createHash, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent } from "@a2a-js/sdk/server";

const conversations = new Map();
const digest = ({ raw }) => createHash("sha256").update(raw, "base64").digest("hex");

export const executor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const { parts } = Message.toJSON(userMessage);
    const said = [...(conversations.get(contextId) ?? []), parts[0].text];
    conversations.set(contextId, said);

    const message = (text) => ({ messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] });
    const move = (state, text) => {
      const status = { state: `TASK_STATE_${state}`, message: text && message(text) };
      const update = TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status });
      bus.publish(AgentEvent.statusUpdate(update));
    };
    const answer = (...parts) => {
      const artifact = { artifactId: "answer", name: "Answer", parts };
      const update = TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact });
      bus.publish(AgentEvent.artifactUpdate(update));
      move("COMPLETED");
    };

    if (said.at(-1) === "chat") {
      return bus.publish(AgentEvent.message(Message.fromJSON({ ...message("Hi."), contextId })));
    }
    const status = { state: "TASK_STATE_SUBMITTED" };
    bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status })));
    move("WORKING", "Reading");
    switch (said.at(-1)) {
      case "recall":
        return answer({ text: `You said: ${said.join("; ")}` });
      case "inspect":
        return answer({ text: parts.slice(1).map(digest).join(" ") });
      case "draw": {
        const raw = readFileSync("picture.png", "base64");
        return answer({ text: "Here it is." }, { raw, mediaType: "image/png", filename: "é.png" });
      }
      case "report":
        return answer({ text: "All is well.\n".repeat(10_000) });
      case "echo":
        return answer(...parts.slice(1));
      case "ask":
        return move("INPUT_REQUIRED", "Which one?");
      case "fail":
        throw new Error("The model is out of order.");
      default:
        return answer({ text: "Good morning, Zoë." });
    }
  },

  async cancelTask() {},
};
