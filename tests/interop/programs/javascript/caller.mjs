// The JavaScript SDK's client, driven as turns.py describes. It reports the protocol's own objects.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { Message, SendMessageRequest, StreamResponse, Task } from "@a2a-js/sdk";
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";

const legacyCompat = { enabled: true }; // Strands serves A2A 0.3.

async function connect({ url, headers, way }) {
  // Without a token, one address may fetch only 30 cards a minute.
  const fetchImpl = (card, init) => fetch(card, { headers: { ...init.headers, ...headers } });
  const factory = new ClientFactory({
    transports: [new JsonRpcTransportFactory({ legacyCompat }), new RestTransportFactory()],
    preferredTransports: [way === "rest" ? "HTTP+JSON" : "JSONRPC"],
    cardResolver: new DefaultAgentCardResolver({ legacyCompat, fetchImpl }),
  });
  const client = await factory.createFromUrl(url);
  const options = { serviceParameters: headers };
  const send = way === "streaming" ? streamed : blocking;
  let ids = {};

  return async (parts) => {
    const message = { messageId: randomUUID(), role: "ROLE_USER", parts, ...ids };
    const result = await send(client, SendMessageRequest.fromJSON({ message }), options);
    const state = result.status?.state;
    const taskId = state === "TASK_STATE_INPUT_REQUIRED" ? result.id : undefined;
    ids = { contextId: result.contextId, taskId };
    return report(result);
  };
}

async function blocking(client, request, options) {
  const result = await client.sendMessage(request, options);
  return ("messageId" in result ? Message : Task).toJSON(result);
}

async function streamed(client, request, options) {
  const artifacts = new Map();
  let result = { id: request.message.taskId, contextId: request.message.contextId };
  for await (const event of client.sendMessageStream(request, options)) {
    const { message, task, statusUpdate, artifactUpdate } = StreamResponse.toJSON(event);
    result = message ?? task ?? result;
    for (const each of task?.artifacts ?? []) artifacts.set(each.artifactId, each);
    if (statusUpdate) result.status = statusUpdate.status;
    if (artifactUpdate) {
      const { artifact, append } = artifactUpdate;
      if (append) artifacts.get(artifact.artifactId).parts.push(...artifact.parts);
      else artifacts.set(artifact.artifactId, artifact);
    }
  }
  return { ...result, artifacts: [...artifacts.values()] };
}

/** Joins neighbouring parts that hold nothing but text, since chunks may be cut anywhere. */
function joined(parts) {
  const isPlain = (part) => part && Object.keys(part).join() === "text";
  const whole = [];
  for (const part of parts) {
    if (isPlain(part) && isPlain(whole.at(-1))) whole.at(-1).text += part.text;
    else whole.push({ ...part });
  }
  return whole;
}

function report({ status, artifacts = [], parts }) {
  const results = artifacts.map(({ artifactId, ...artifact }) => ({
    ...artifact,
    parts: joined(artifact.parts),
  }));
  const said = parts ?? results.flatMap((each) => each.parts);
  return {
    text: said.map((part) => part.text ?? "").join(""),
    files: said.flatMap((part) => part.raw ?? []),
    state: status?.state,
    status: status?.message?.parts,
    artifacts: results,
  };
}

const conversations = new Map();
for await (const line of createInterface({ input: process.stdin })) {
  const turn = JSON.parse(line);
  try {
    if (!conversations.has(turn.id)) conversations.set(turn.id, await connect(turn));
    console.log(JSON.stringify(await conversations.get(turn.id)(turn.parts)));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
