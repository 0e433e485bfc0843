// Which nodes have run, are running or wait, and which edges were taken.

export const START = "__start__";
export const END = "__end__";
export const keyOf = (...names) => JSON.stringify(names);

// When several tasks share a node, the one that most needs attention shows.
const urgency = ["finished", "held", "ready", "running", "waiting", "failed"];

function reach(edges, from, without) {
  const seen = new Set(from.filter((n) => n !== without));
  for (const n of seen) for (const e of edges) if (e.from === n && e.to !== without) seen.add(e.to);
  return seen;
}

// A subgraph's own steps are not in the history. These are the nodes that must
// have run for it to have got to those that are pending.
function certain({ nodes, edges }, pending) {
  const possible = reach(edges, [START]);
  const unavoidable = nodes.map((n) => n.name).filter((name) => {
    const around = reach(edges, [START], name);
    return pending.some((p) => p !== name && possible.has(p) && !around.has(p));
  });
  const fallible = new Set(edges.filter((e) => e.kind === "error").map((e) => e.from));
  const follow = reach(edges.filter((e) => e.kind === "plain" && !fallible.has(e.from)), [START, ...unavoidable]);
  const ahead = reach(edges, pending);
  return [...follow].filter((n) => unavoidable.includes(n) || !ahead.has(n));
}

// marksOf marks the graph at a checkpoint. thread is given if that is its latest.
export function marksOf(topology, trail, checkpoint, thread) {
  const nodes = new Map();
  const edges = new Set();
  const pending = new Map(); // a subgraph's key, to the names of the tasks in it
  const running = thread && thread.status === "running" && thread.leased;

  const tasks = thread ? thread.tasks ?? [] : (checkpoint.next ?? []).map((node) => ({ node, status: "ready" }));
  const stops = ((thread && thread.breakpoints) || []).filter((b) => !b.after).map((b) => ({ ...b, status: "waiting", stop: true }));
  for (const { path = [], node, status, stop } of [...tasks, ...stops]) {
    const mark = nodes.get(keyOf(...path, node)) ?? { status: "finished", tasks: 0, done: 0 };
    const now = status === "ready" && running ? "running" : status;
    if (urgency.indexOf(now) > urgency.indexOf(mark.status)) mark.status = now;
    if (!stop) mark.tasks++;
    if (status === "finished") mark.done++;
    nodes.set(keyOf(...path, node), mark);
    if (!pending.has(keyOf(...path))) pending.set(keyOf(...path), new Set());
    pending.get(keyOf(...path)).add(node);
  }

  function visit(graph, path, ran, took) {
    for (const [name, visits] of ran) nodes.set(keyOf(...path, name), { status: "finished", ...nodes.get(keyOf(...path, name)), visits });
    graph.edges.forEach((e, i) => took(e) && edges.add(keyOf(...path, i)));
    for (const { name, subgraph } of graph.nodes) {
      if (!subgraph) continue;
      const inner = [...path, name];
      const finished = nodes.get(keyOf(...inner))?.status === "finished" && !graph.edges.some((e) => e.from === name && e.kind === "error");
      const at = pending.get(keyOf(...inner)) ?? (finished && [END]);
      if (!at) continue;
      const sure = new Map([...certain(subgraph, [...at]), ...(finished ? [END] : [])].map((n) => [n, 1]));
      const soleWay = (e) => nodes.has(keyOf(...inner, e.to)) && subgraph.edges.filter((other) => other.to === e.to).length === 1;
      visit(subgraph, inner, sure, (e) => sure.has(e.from) && (e.kind === "plain" || e.kind === "join" || soleWay(e)));
    }
  }

  const ran = new Map([[START, 1], ...trail.ran]);
  if (!checkpoint.next && (!thread || thread.status === "done")) ran.set(END, 1);
  const hopped = (e) => trail.hops.some((hop) => hop.from.includes(e.from) && hop.to.includes(e.to));
  const fallible = new Set(topology.edges.filter((e) => e.kind === "error").map((e) => e.from));
  visit(topology, [], ran, (e) => hopped(e) || ((e.kind === "plain" || e.kind === "join") && ran.has(e.from) && !fallible.has(e.from)));
  for (const name of (!thread && checkpoint.ran) || []) nodes.set(keyOf(name), { ...nodes.get(keyOf(name)), status: "finished", chosen: true });
  return { nodes, edges };
}
