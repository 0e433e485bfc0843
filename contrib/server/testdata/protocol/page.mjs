// A chat page on the SDK's hook, for the test in a real browser. The query gives the server, the graph and the thread.
import { useStream } from "@langchain/langgraph-sdk/react";
import { createElement as h, useState } from "react";
import { createRoot } from "react-dom/client";

const query = new URLSearchParams(location.search);

function Chat() {
  const [threadId, setThreadId] = useState(query.get("thread"));
  const onThreadId = (id) => {
    query.set("thread", id);
    history.replaceState(null, "", `?${query}`);
    setThreadId(id);
  };
  const chat = useStream({
    apiUrl: query.get("server"), assistantId: query.get("graph"), apiKey: query.get("key"),
    threadId, onThreadId, reconnectOnMount: true, fetchStateHistory: true,
  });
  const say = (options) => {
    const field = document.querySelector("input");
    chat.submit({ messages: [{ type: "human", content: field.value }] }, options);
    field.value = "";
  };
  const edit = () => say({ checkpoint: chat.getMessagesMetadata(chat.messages[0]).firstSeenState.parent_checkpoint });
  const approve = () => chat.submit(null, { command: { resume: { decisions: [{ type: "approve" }] } } });
  const idle = !chat.isLoading && !chat.isThreadLoading;
  return h("main", null,
    h("p", { id: "chat" }, chat.messages.map((m) => `${m.type}:${m.content}`).join("|"), idle ? "" : "…", chat.error ? `!${chat.error}` : ""),
    h("input"),
    h("button", { id: "send", onClick: () => say() }, "Send"),
    idle && chat.history.length > 0 && h("button", { id: "edit", onClick: edit }, "Replace the first message"),
    idle && chat.interrupt && h("button", { id: "approve", onClick: approve }, `Approve ${chat.interrupt.value.action_requests[0].name}`),
  );
}

createRoot(document.body.appendChild(document.createElement("div"))).render(h(Chat));
