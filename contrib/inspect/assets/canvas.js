// The drawing of a graph.
import { empty, fill, h, icon, sentence, shapes, svg, visible } from "./dom.js";
import { layout } from "./layout.js";
import { edgeKey, END, keyOf } from "./marks.js";
import { viewport } from "./viewport.js";

const glyphs = { finished: "check", given: "pencil", caught: "aside", running: "spin", active: "spin", retrying: "again", waiting: "pause",
  failed: "cross", ready: "play", queued: "clock", held: "clock", dropped: "minus" };
const words = { ready: "next to run", held: "waits for other branches", idle: "not run", active: "running or queued",
  caught: "failed, and took its error route", given: "updated from outside" };
const busy = ["running", "active", "retrying", "waiting", "failed"];

const arrowhead = (id) => svg("marker", { id, viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" },
  svg("path", { d: "M0.5 0.5L7.5 4L0.5 7.5z" }));

export function canvas(signal, choose) {
  const scene = svg("g");
  const surface = svg("svg", { class: "graph", tabindex: "0", role: "group", "aria-label": "The graph. Arrow keys move it; plus, minus and zero zoom." },
    svg("defs", null, ["arrow", "arrow-taken", "arrow-error"].map(arrowhead)), scene);
  const view = viewport(surface, scene, signal);
  const tool = (shape, label, onclick) => h("button", { class: "icon-button", "data-act": shape, "aria-label": label, title: label, onclick }, icon(shape));
  const el = h("div", { class: "canvas" }, surface,
    h("div", { class: "tools" }, tool("plus", "Zoom in", () => view.zoom(1.3)), tool("minus", "Zoom out", () => view.zoom(1 / 1.3)),
      tool("fit", "Show the whole graph", view.fit), tool("target", "Follow the run", view.follow)),
    h("ul", { class: "legend", "aria-hidden": "true" }, ["finished", "running", "next", "waiting", "failed"].map((s) => h("li", { class: s }, s))));
  const [nodes, edges] = [new Map(), new Map()];

  const endings = (path) => [...edges].filter(([, e]) => e.to === END && keyOf(...e.path) === keyOf(...path)).map(([, e]) => e.key);

  function drawNode(box, path, origin) {
    const [title, glyph, tally] = [svg("title"), svg("path", { class: "glyph" }), svg("text", { x: box.width - 4, y: 3 })];
    const pick = () => choose([...path, box.name]);
    const node = svg("g", { class: `node${box.end ? " end" : ""}${box.inner ? " subgraph" : ""}`, "data-node": box.name,
      ...(box.end ? { role: "img" } : { role: "button", tabindex: "0", onclick: pick, onkeydown: (e) => ["Enter", " "].includes(e.key) && pick() }) },
      title, svg("rect", { width: box.width, height: box.height, rx: box.end ? box.height / 2 : box.inner ? 12 : 9 }),
      !box.end && svg("g", { transform: "translate(11 11)" }, glyph),
      box.label && svg("text", { class: "label", x: box.end ? box.width / 2 : 34, y: box.end ? box.height / 2 : 19.5 }, box.label),
      svg("g", { class: "tally" }, tally));
    const at = { x: origin.x + box.x, y: origin.y + box.y };
    nodes.set(keyOf(...path, box.name), { node, title, glyph, tally, box, path, ends: box.name === END && endings(path), area: { ...at, width: box.width, height: box.height } });
    return svg("g", { transform: `translate(${box.x} ${box.y})` }, node,
      box.inner && svg("g", { transform: `translate(${box.inset.x} ${box.inset.y})` },
        drawGraph(box.inner, [...path, box.name], { x: at.x + box.inset.x, y: at.y + box.inset.y })));
  }

  function drawGraph(placed, path, origin) {
    const lines = placed.edges.map((e) => {
      const line = svg("path", { class: `edge ${e.kind}`, d: e.d, "data-from": e.from, "data-to": e.to }, svg("title", null, `${e.from} → ${e.beyond ?? e.to} (${e.kind})`));
      edges.set(edgeKey(path, e) + (e.join ?? ""), { line, path, to: e.to, key: edgeKey(path, e) });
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

  function mark(marks, picked) {
    const active = [];
    for (const [key, { node, title, glyph, tally, box, path, ends, area }] of nodes) {
      const reached = ends && !marks.unfinished.has(keyOf(...path)) && ends.some((edge) => marks.edges.has(edge));
      const { status = reached ? "finished" : "idle", tally: text = "", error, chosen } = marks.nodes.get(key) ?? {};
      if (!box.inner && (chosen || busy.includes(status) || status === "ready")) active.push({ ...area, urgent: status !== "ready" });
      node.classList.toggle("chosen", Boolean(chosen));
      node.classList.toggle("picked", key === picked);
      const about = visible(`${box.end ? box.name.replaceAll("_", "") : box.name}: ${words[status] ?? status} ${text}`.trim() + (error ? `\n${error}` : ""));
      if (title.textContent === about) continue;
      node.dataset.status = status;
      tally.textContent = text;
      glyph.setAttribute("d", shapes[glyphs[status] ?? "dot"]);
      title.textContent = about;
    }
    for (const { line, key } of edges.values()) {
      // Edges that were taken go on top of the others, with which they share ends.
      if (marks.edges.has(key) && !line.classList.contains("taken")) line.parentNode.append(line);
      line.classList.toggle("taken", marks.edges.has(key));
    }
    view.setFocus(active.find((a) => a.urgent) ?? active[0]);
  }
  return { el, draw, mark };
}
