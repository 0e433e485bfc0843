// Where nodes and edges go. dagre ranks and orders; the curves are made here.
import { lazily, visible } from "./dom.js";
import { END, START } from "./marks.js";

const nodeHeight = 38;
const longestLabel = 220;
const frame = { side: 16, top: 40, bottom: 14 }; // around a subgraph

const getRuler = lazily(() => document.createElement("canvas").getContext("2d"));

function labelOf(name) {
  const ruler = getRuler();
  ruler.font = `500 13px ${getComputedStyle(document.body).fontFamily}`;
  const whole = [...visible(name)];
  let text = whole.join("");
  for (let n = Math.min(whole.length, 80); ruler.measureText(text).width > longestLabel; n--) text = whole.slice(0, n - 1).join("") + "…";
  return { text, width: ruler.measureText(text).width };
}

function boxOf(node, across) {
  const { text, width } = labelOf(node.name);
  const box = { name: node.name, label: text, width: Math.max(96, Math.ceil(width) + 54), height: nodeHeight };
  if (!node.subgraph) return box;
  // A subgraph is laid out alone and placed as one large node, so edges end at its border.
  const inner = layout(node.subgraph, across, true);
  const outer = Math.max(box.width, inner.width + 2 * frame.side);
  return { ...box, inner, width: outer, height: inner.height + frame.top + frame.bottom, inset: { x: (outer - inner.width) / 2, y: frame.top } };
}

// backEdges picks the edges that close loops. dagre's own choice can turn a loop
// with several entries inside out; here, what leads away from Start stays forward.
function backEdges(edges) {
  const from = Map.groupBy(edges, (e) => e.from);
  const distance = new Map([[START, 0]]);
  for (const [node, d] of distance) for (const e of from.get(node) ?? []) if (!distance.has(e.to)) distance.set(e.to, d + 1);
  const drop = (e) => distance.get(e.from) - distance.get(e.to);
  const forward = new Set(edges.filter((e) => drop(e) < 0));
  const back = new Set();
  for (const e of edges.filter((e) => !forward.has(e)).sort((a, b) => drop(a) - drop(b))) {
    const ahead = new Set([e.to]);
    for (const node of ahead) for (const next of from.get(node) ?? []) if (forward.has(next)) ahead.add(next.to);
    (ahead.has(e.from) ? back : forward).add(e);
  }
  return back;
}

// tidy makes two corrections to dagre's result: branches read in the order that
// they were added, and a node alone in its rank sits midway above what follows it.
function tidy(g) {
  const places = [...g.nodes().map((id) => g.node(id)), ...g.edges().flatMap((e) => g.edge(e).points.slice(1, -1))];
  const ranks = Map.groupBy(places, (at) => Math.round(at.y));
  const leaning = [...ranks.values()].flatMap((rank) => rank.filter((at) => at.width).map((at, i, all) => (i ? Math.sign(at.x - all[i - 1].x) : 0)));
  if (leaning.reduce((a, b) => a + b, 0) < 0) for (const at of places) at.x = g.graph().width - at.x;
  for (const id of g.nodes().sort((a, b) => g.node(b).y - g.node(a).y)) {
    const node = g.node(id);
    const next = g.successors(id);
    if (ranks.get(Math.round(node.y)).length > 1 || !next.length || (next.length === 1 && g.predecessors(id).length > 1)) continue;
    const xs = next.map((n) => g.node(n).x);
    const edge = node.width / 2 + 4;
    node.x = Math.max(edge, Math.min(g.graph().width - edge, (Math.min(...xs) + Math.max(...xs)) / 2));
  }
}

// layout places a graph from top to bottom, or from left to right if across is set.
export function layout(topology, across, nested) {
  const end = (name, label) => (nested ? { name, end: true, width: 10, height: 10 } : { name, label, end: true, width: 58, height: 26 });
  const boxes = [end(START, "start"), ...topology.nodes.map((n) => boxOf(n, across))];
  if (topology.edges.some((e) => e.to === END)) boxes.push(end(END, "end"));
  // dagre keeps nodes in plain objects, so it gets made-up names, not the user's.
  const ids = new Map(boxes.map((b, i) => [b.name, `n${i}`]));
  const back = backEdges(topology.edges);
  const loops = new Set(topology.edges.filter((e) => e.from === e.to).map((e) => e.from));

  // Everything below is in terms of a graph that runs downwards: u across it, v along it.
  const g = new dagre.graphlib.Graph({ multigraph: true });
  g.setGraph({ nodesep: across ? 16 : 26, edgesep: 18, ranksep: nested ? 30 : across ? 80 : 44, marginx: back.size ? 24 : 4, marginy: 4, ranker: boxes.length > 300 ? "tight-tree" : "network-simplex" });
  for (const b of boxes) {
    [b.du, b.dv] = across ? [b.height / 2, b.width / 2] : [b.width / 2, b.height / 2];
    g.setNode(ids.get(b.name), { width: 2 * b.du + (loops.has(b.name) ? 48 : 0), height: 2 * b.dv });
  }
  const edgeID = (e, i) => ({ v: ids.get(back.has(e) ? e.to : e.from), w: ids.get(back.has(e) ? e.from : e.to), name: `e${i}` });
  topology.edges.forEach((e, i) => e.from !== e.to && g.setEdge(edgeID(e, i), { weight: back.has(e) ? 1 : 3 }));
  dagre.layout(g);
  tidy(g);

  const depth = new Map(); // half the depth of each rank, by its middle
  const byName = new Map(boxes.map((b) => [b.name, b]));
  for (const b of boxes) {
    ({ x: b.u, y: b.v } = g.node(ids.get(b.name)));
    [b.x, b.y] = across ? [b.v - b.dv, b.u - b.du] : [b.u - b.du, b.v - b.dv];
    depth.set(Math.round(b.v), Math.max(b.dv, depth.get(Math.round(b.v)) ?? 0));
  }
  const p = (u, v) => (across ? `${v} ${u}` : `${u} ${v}`);
  const half = (v) => depth.get(Math.round(v)) ?? 0;

  function pathOf(e, i) {
    const [a, b] = [byName.get(e.from), byName.get(e.to)];
    if (a === b) {
      const side = a.u + a.du;
      return `M${p(side, a.v + 8)}C${p(side + 32, a.v + 22)} ${p(side + 32, a.v - 22)} ${p(side + 2, a.v - 9)}`;
    }
    // An edge runs straight through each rank, and bends only in the gaps between them.
    const lanes = g.edge(edgeID(e, i)).points.slice(1, -1).filter((at) => depth.has(Math.round(at.y)));
    const bend = (u0, v0, u1, v1) => `L${p(u0, v0)}C${p(u0, (v0 + v1) / 2)} ${p(u1, (v0 + v1) / 2)} ${p(u1, v1)}`;
    const dir = back.has(e) ? -1 : 1;
    if (dir < 0) lanes.reverse();
    const side = Math.sign((lanes.at(-1)?.x ?? a.u) - b.u) || 1;
    const outward = lanes.length ? Math.sign(lanes[0].x - a.u) || side : side;
    let [u, v] = [a.u + (dir < 0 ? outward * Math.min(a.du - 8, 28) : 0), a.v + dir * half(a.v)];
    let d = `M${p(u, a.v + dir * a.dv)}`;
    for (const lane of lanes) {
      d += bend(u, v, lane.x, lane.y - dir * half(lane.y));
      [u, v] = [lane.x, lane.y + dir * half(lane.y)];
    }
    if (dir > 0) return d + bend(u, v, b.u, b.v - half(b.v) - 8) + `L${p(b.u, b.v - b.dv - 1)}`;
    // A loop comes back in at the side of its node, clear of the edges that leave it.
    const wall = b.u + side * (b.du + 1);
    const crowded = boxes.some((o) => o !== b && Math.round(o.v) === Math.round(b.v) && side * (o.u - b.u) > 0);
    const turn = wall + side * (crowded ? 17 : Math.max(20, Math.min(48, side * (u - wall))));
    return d + bend(u, v, turn, b.v + half(b.v)) + `L${p(turn, b.v + 12)}Q${p(turn, b.v)} ${p(wall + side * 8, b.v)}L${p(wall, b.v)}`;
  }

  const { width, height } = g.graph();
  return { boxes, edges: topology.edges.map((e, i) => ({ ...e, d: pathOf(e, i) })), width: across ? height : width, height: across ? width : height };
}
