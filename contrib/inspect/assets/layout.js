// Where nodes and edges go. dagre ranks and orders; the curves are made here.
import { visible } from "./dom.js";
import { END, START } from "./marks.js";

const nodeHeight = 38;
const longestLabel = 220;
const frame = { side: 16, top: 40, bottom: 14 }; // around a subgraph

const ruler = document.createElement("canvas").getContext("2d");

function labelOf(name) {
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

// layout places a graph from top to bottom, or from left to right if across is set.
export function layout(topology, across, nested) {
  const end = (name, label) => (nested ? { name, end: true, width: 10, height: 10 } : { name, label, end: true, width: 58, height: 26 });
  const boxes = [end(START, "start"), ...topology.nodes.map((n) => boxOf(n, across))];
  if (topology.edges.some((e) => e.to === END)) boxes.push(end(END, "end"));
  // dagre keeps nodes in plain objects, so it gets made-up names, not the user's.
  const ids = new Map(boxes.map((b, i) => [b.name, `n${i}`]));
  const loops = new Set(topology.edges.filter((e) => e.from === e.to).map((e) => e.from));

  // Everything below is in terms of a graph that runs downwards: u across it, v along it.
  const g = new dagre.graphlib.Graph({ multigraph: true });
  g.setGraph({ nodesep: across ? 16 : 26, edgesep: 18, ranksep: nested ? 30 : 44, marginx: 4, marginy: 4, ranker: boxes.length > 300 ? "tight-tree" : "network-simplex" });
  for (const b of boxes) {
    [b.du, b.dv] = across ? [b.height / 2, b.width / 2] : [b.width / 2, b.height / 2];
    g.setNode(ids.get(b.name), { width: 2 * b.du + (loops.has(b.name) ? 48 : 0), height: 2 * b.dv });
  }
  const edgeID = (e, i) => ({ v: ids.get(e.from), w: ids.get(e.to), name: `e${i}` });
  topology.edges.forEach((e, i) => e.from !== e.to && g.setEdge(edgeID(e, i), { weight: e.kind === "plain" ? 2 : 1 }));
  dagre.layout(g);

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
    const dir = Math.sign(b.v - a.v);
    const toward = lanes[0]?.x ?? b.u;
    const offset = (box, u) => (dir > 0 || box.end ? 0 : (Math.sign(u - box.u) || 1) * Math.min(box.du - 8, 30));
    const [from, to] = [a.u + offset(a, lanes[0]?.x ?? (toward === a.u ? Infinity : a.u + (a.u - b.u || 1))), b.u + offset(b, lanes.at(-1)?.x ?? a.u)];
    let [u, v] = [from, a.v + dir * half(a.v)];
    let d = `M${p(u, a.v + dir * a.dv)}L${p(u, v)}`;
    for (const stop of [...lanes, { x: to, y: b.v, last: true }]) {
      const enter = stop.y - dir * (half(stop.y) + (stop.last ? 8 : 0));
      const [middle, leave] = [(v + enter) / 2, stop.last ? b.v - dir * (b.dv + 1) : stop.y + dir * half(stop.y)];
      d += `C${p(u, middle)} ${p(stop.x, middle)} ${p(stop.x, enter)}L${p(stop.x, leave)}`;
      [u, v] = [stop.x, leave];
    }
    return d;
  }

  const { width, height } = g.graph();
  return { boxes, edges: topology.edges.map((e, i) => ({ ...e, d: pathOf(e, i) })), width: across ? height : width, height: across ? width : height };
}
