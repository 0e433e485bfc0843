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

// The steps of a finished subgraph are not kept. These nodes of it must have run.
function certain({ nodes, edges }) {
  const unavoidable = nodes.map((n) => n.name).filter((name) => !reach(edges, [START], name).has(END));
  return [...reach(edges.filter(firesAlways(edges)), [START, END, ...unavoidable])];
}

// firesAlways tests for an edge that fires whenever its node has run.
function firesAlways(edges) {
  const fallible = new Set(edges.filter((e) => e.kind === "error").map((e) => e.from));
  return (e) => (e.kind === "plain" || e.kind === "join") && !fallible.has(e.from);
}

// marksOf marks the graph at a checkpoint. thread is given if that is its latest.
export function marksOf(topology, trail, checkpoint, thread) {
  const nodes = new Map();
  const edges = new Set();
  const underWay = new Map(); // a subgraph's key, to the nodes in it that have run
  const running = thread && thread.status === "running" && thread.leased;

  const tasks = thread ? thread.tasks ?? [] : (checkpoint.next ?? []).map((node) => ({ node, status: "ready" }));
  const stops = ((thread && thread.breakpoints) || []).filter((b) => !b.after).map((b) => ({ ...b, status: "waiting", stop: true }));
  for (const { path = [], node, status, stop, ran = [] } of [...tasks, ...stops]) {
    const mark = nodes.get(keyOf(...path, node)) ?? { status: "finished", tasks: 0, done: 0 };
    // In a thread that runs, a task that has failed is being tried again.
    const now = running && (status === "ready" || status === "failed") ? "running" : status;
    if (urgency.indexOf(now) > urgency.indexOf(mark.status)) mark.status = now;
    if (!stop) mark.tasks++;
    if (status === "finished") mark.done++;
    nodes.set(keyOf(...path, node), mark);
    if (status !== "finished") underWay.set(keyOf(...path, node), new Set([...(underWay.get(keyOf(...path, node)) ?? []), ...ran]));
  }

  function visit(graph, path, ran, took) {
    for (const [name, visits] of ran) nodes.set(keyOf(...path, name), { status: "finished", ...nodes.get(keyOf(...path, name)), visits });
    graph.edges.forEach((e, i) => took(e) && edges.add(keyOf(...path, i)));
    for (const { name, subgraph } of graph.nodes) {
      if (!subgraph) continue;
      const inner = [...path, name];
      const finished = nodes.get(keyOf(...inner))?.status === "finished" && !graph.edges.some((e) => e.from === name && e.kind === "error");
      const begun = tasks.some((t) => keyOf(...(t.path ?? [])) === keyOf(...inner));
      const inside = begun ? underWay.get(keyOf(...inner)) : finished && certain(subgraph);
      if (!inside) continue;
      const sure = new Map([START, ...inside].map((n) => [n, 1]));
      const always = firesAlways(subgraph.edges);
      const soleWay = (e) => nodes.has(keyOf(...inner, e.to)) && subgraph.edges.filter((other) => other.to === e.to).length === 1;
      visit(subgraph, inner, sure, (e) => sure.has(e.from) && (always(e) || soleWay(e)));
    }
  }

  const ran = new Map([[START, 1], ...trail.ran]);
  if (!checkpoint.next && (!thread || thread.status === "done")) ran.set(END, 1);
  const hopped = (e) => trail.hops.some((hop) => hop.from.includes(e.from) && hop.to.includes(e.to));
  const always = firesAlways(topology.edges);
  visit(topology, [], ran, (e) => (always(e) ? ran.has(e.from) : hopped(e)));
  for (const name of (!thread && checkpoint.ran) || []) nodes.set(keyOf(name), { ...nodes.get(keyOf(name)), status: "finished", chosen: true });
  return { nodes, edges };
}
