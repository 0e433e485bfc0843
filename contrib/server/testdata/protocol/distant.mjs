// Scenarios for a client so far away that a run is over before its streams are open.
import { deepStrictEqual as eq } from "node:assert";
import { client, say, scenario, sleep } from "./harness.mjs";

const nearby = fetch;
globalThis.fetch = (...request) => sleep(200).then(() => nearby(...request));

scenario("events", "a thread stream has the message of a run that has ended already", async (t) => {
  const thread = client.threads.stream({ assistantId: "chat" });
  t.after(() => thread.close());
  await thread.run.start({ input: say("hi") });
  const tokens = [];
  for await (const message of thread.messages) for await (const token of message.text) tokens.push(token);
  eq(tokens, ["You ", "said: ", "hi"]);
});

scenario("events", "a thread stream has the tool calls of a run that has paused already", async (t) => {
  const thread = client.threads.stream({ assistantId: "approval" });
  t.after(() => thread.close());
  await thread.run.start({ input: say("bob") });
  const inputs = [];
  for await (const call of thread.toolCalls) inputs.push(call.input);
  eq(inputs, [{ to: "bob" }]);
});
