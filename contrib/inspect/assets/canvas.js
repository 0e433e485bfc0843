// The drawing of a graph.
import { empty, fill, h, icon, sentence, shapes, svg, visible } from "./dom.js";
import { layout } from "./layout.js";
import { keyOf } from "./marks.js";
import { viewport } from "./viewport.js";

const glyphs = { finished: "check", running: "spin", waiting: "pause", failed: "cross", ready: "play", held: "clock" };
const words = { ready: "next to run", held: "waits for other branches", idle: "not run" };

const arrowhead = (id) => svg("marker", { id, viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" },
  svg("path", { d: "M0.5 0.5L7.5 4L0.5 7.5z" }));

export function canvas(signal) {
  const scene = svg("g");
  const surface = svg("svg", { class: "graph", tabindex: "0", role: "group", "aria-label": "The graph. Arrow keys move it; plus, minus and zero zoom." },
    svg("defs", null, ["arrow", "arrow-taken", "arrow-error"].map(arrowhead)), scene);
  const view = viewport(surface, scene, signal);
  const tool = (shape, label, onclick) => h("button", { class: "icon-button", "data-act": shape, "aria-label": label, title: label, onclick }, icon(shape));
  const el = h("div", { class: "canvas" }, surface,
    h("div", { class: "tools" }, tool("plus", "Zoom in", () => view.zoom(1.3)), tool("minus", "Zoom out", () => view.zoom(1 / 1.3)),
      tool("fit", "Show the whole graph", view.fit), tool("target", "Follow the run", view.follow)),
    h("ul", { class: "legend", "aria-hidden": "true" }, ["finished", "running", "waiting", "failed"].map((s) => h("li", { class: s }, s))));
  const [nodes, edges] = [new Map(), new Map()];

  function drawNode(box, path, origin) {
    const [title, glyph, tally] = [svg("title"), svg("path", { class: "glyph" }), svg("text", { x: box.width - 4, y: 3 })];
    const node = svg("g", { class: `node${box.end ? " end" : ""}${box.inner ? " subgraph" : ""}`, role: "img", "data-node": box.name },
      title, svg("rect", { width: box.width, height: box.height, rx: box.end ? box.height / 2 : box.inner ? 12 : 9 }),
      !box.end && svg("g", { transform: "translate(11 11)" }, glyph),
      box.label && svg("text", { class: "label", x: box.end ? box.width / 2 : 34, y: box.end ? box.height / 2 : 19.5 }, box.label),
      svg("g", { class: "tally" }, tally));
    const at = { x: origin.x + box.x, y: origin.y + box.y };
    nodes.set(keyOf(...path, box.name), { node, title, glyph, tally, box, area: { ...at, width: box.width, height: box.height } });
    return svg("g", { transform: `translate(${box.x} ${box.y})` }, node,
      box.inner && svg("g", { transform: `translate(${box.inset.x} ${box.inset.y})` },
        drawGraph(box.inner, [...path, box.name], { x: at.x + box.inset.x, y: at.y + box.inset.y })));
  }

  function drawGraph(placed, path, origin) {
    const lines = placed.edges.map((e, i) => {
      const line = svg("path", { class: `edge ${e.kind}`, d: e.d }, svg("title", null, `${e.from} → ${e.to} (${e.kind})`));
      edges.set(keyOf(...path, i), line);
      return line;
    });
    return [svg("g", null, lines), placed.boxes.map((box) => drawNode(box, path, origin))];
  }

  function draw({ topology, problem }) {
    if (!topology) return fill(el, empty("dot", "No graph to draw", `${sentence(problem)} The thread can still be read and answered.`));
    const scale = (placed) => Math.min(surface.clientWidth / placed.width, surface.clientHeight / placed.height);
    let placed = layout(topology, false);
    if (scale(placed) < 0.7) {
      const across = layout(topology, true);
      if (scale(across) > 1.2 * scale(placed)) placed = across;
    }
    fill(scene, drawGraph(placed, [], { x: 0, y: 0 }));
    view.setSize(placed);
  }

  function mark(marks) {
    const active = [];
    for (const [key, { node, title, glyph, tally, box, area }] of nodes) {
      const m = marks.nodes.get(key) ?? { status: "idle" };
      if (!box.inner && (m.chosen || ["running", "waiting", "failed", "ready"].includes(m.status))) active.push({ ...area, urgent: m.status !== "ready" });
      const text = m.tasks > 1 ? `${m.done}/${m.tasks}` : m.visits > 1 ? `×${m.visits.toLocaleString("en")}` : "";
      node.classList.toggle("chosen", Boolean(m.chosen));
      if (node.dataset.status === m.status && tally.textContent === text) continue;
      node.dataset.status = m.status;
      tally.textContent = text;
      glyph.setAttribute("d", shapes[glyphs[m.status] ?? "dot"]);
      title.textContent = visible(`${box.end ? box.name.replaceAll("_", "") : box.name}: ${words[m.status] ?? m.status} ${text}`.trim());
    }
    for (const [key, line] of edges) {
      // Edges that were taken go on top of the others, with which they share ends.
      if (marks.edges.has(key) && !line.classList.contains("taken")) line.parentNode.append(line);
      line.classList.toggle("taken", marks.edges.has(key));
    }
    view.setFocus(active.find((a) => a.urgent) ?? active[0]);
  }
  return { el, draw, mark };
}
