// How each node and edge is marked: what the store recorded, and then what the run's stream adds.

export const START = "__start__";
export const END = "__end__";
export const keyOf = (...names) => JSON.stringify(names);

export const nodeKey = (at) => keyOf(...(at.path ?? []), at.node);
export const edgeKey = (path, e) => keyOf(...path, e.from, e.beyond ?? e.to, e.kind);

const sum = (counts, ...names) => names.reduce((n, name) => n + (counts[name] ?? 0), 0);

// plus adds newer counts, as the API gives them, to a tally.
export function plus(tally, marks) {
  const [nodes, edges] = [new Map(tally?.nodes), new Map(tally?.edges)];
  for (const n of marks.nodes) {
    const old = nodes.get(nodeKey(n)) ?? { tasks: {}, sends: 0 };
    const tasks = { ...old.tasks };
    for (const [status, count] of Object.entries(n.tasks)) tasks[status] = (tasks[status] ?? 0) + count;
    nodes.set(nodeKey(n), { ...old, ...n, tasks, sends: old.sends + (n.sends ?? 0) });
  }
  for (const e of marks.edges) edges.set(edgeKey(e.path ?? [], e), e);
  return { nodes, edges };
}

// statusOf picks, of a node's tasks, the state that most needs attention. The store does not
// know which of a running thread's tasks have started: only a runner's stream does.
function statusOf(tasks, started, { running, streaming }) {
  if (started.some((t) => t.failed)) return "retrying";
  if (started.length) return "running";
  if (tasks.failed) return running ? "retrying" : "failed";
  if (tasks.waiting) return "waiting";
  if (tasks.ready) return running ? (streaming ? "queued" : "active") : "ready";
  return ["held", "caught", "finished", "given", "dropped"].find((status) => tasks[status]);
}

function markOf(n, started, mode) {
  const ended = sum(n.tasks, "finished", "caught", "given");
  const all = ended + sum(n.tasks, "ready", "waiting", "failed", "dropped");
  const latest = started.find((t) => t.error);
  const [error, attempts] = latest ? [latest.error, latest.attempt] : [n.error, n.attempts];
  const status = statusOf(n.tasks, started, mode);
  const tally = n.sends > 0 || (ended < all && all - ended > 1) ? `${ended}/${all}` : ended > 0 && all > 1 ? `×${ended.toLocaleString("en")}` : "";
  const tries = error && (attempts > 1 || status === "retrying") ? `attempt ${attempts}` : "";
  return { status, error, tally: [tally, tries].filter(Boolean).join(" · ") };
}

// marksOf marks a graph. live has the tasks that have started, if a stream is open.
export function marksOf(tally, { running, live, breakpoints = [], chosen = [] }) {
  const started = Map.groupBy(live ?? [], nodeKey);
  const nodes = new Map();
  for (const key of new Set([...tally.nodes.keys(), ...started.keys()])) {
    nodes.set(key, markOf(tally.nodes.get(key) ?? { tasks: {} }, started.get(key) ?? [], { running, streaming: Boolean(live) }));
  }
  for (const b of breakpoints.filter((b) => !b.after)) nodes.set(nodeKey(b), { ...nodes.get(nodeKey(b)), status: "waiting" });
  for (const name of chosen) nodes.set(keyOf(name), { ...nodes.get(keyOf(name)), chosen: true });
  // One task that reaches the end does not end its graph while another has yet to finish.
  const unfinished = new Set([...tally.nodes.values()].filter((n) => sum(n.tasks, "ready", "waiting", "failed") > 0).map((n) => keyOf(...(n.path ?? []))));
  return { nodes, edges: tally.edges, unfinished };
}
