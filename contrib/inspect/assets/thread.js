// One thread, or one graph inside it: its timeline, its stage, and a panel for the chosen checkpoint.
import { address, go, link, linkWith } from "./address.js";
import { get, poll, refresh, session } from "./api.js";
import { attention } from "./attention.js";
import { canvas } from "./canvas.js";
import { cancelButton, resumeButton } from "./controls.js";
import { conversation } from "./conversation.js";
import { deskFor } from "./desk.js";
import { button, empty, fill, h, icon, instant, onChange, pill, sentence, statusOf, when } from "./dom.js";
import { liveRun } from "./live.js";
import { keyOf, marksOf, plus } from "./marks.js";
import { panel, tabList } from "./panel.js";
import { chatChannels, startDialog } from "./start.js";
import { timeline } from "./timeline.js";
import { waterfall } from "./waterfall.js";

const stages = ["Graph", "Conversation", "Time"];
const leastOfPanel = 240; // the pixels of it that must be in view to show a task

function asked() {
  const { params } = address();
  return { checkpoint: Number(params.get("checkpoint")) || 0, tab: params.get("tab"), view: params.get("view"), node: params.getAll("node") };
}

function statusWord(thread, runs) {
  if (thread.cancelled) return "cancelled";
  if (thread.status === "new" && runs.some((run) => run.status === "queued")) return "queued";
  return statusOf(thread);
}

function header(id) {
  const [title, about, actions] = [h("h1", null, id), h("span", { class: "about" }), h("div", { class: "actions" })];
  const drawTitle = onChange((inside) => fill(title, [{ node: id }, ...inside].map((level, i) =>
    (i === inside.length ? level.node : [h("a", { href: link("thread", { id, in: level.id }) }, level.node), " › "]))));
  const drawAbout = onChange((status, graph, step, updated) =>
    fill(about, pill(status), h("span", { class: "muted" }, graph && `${graph} · `, `step ${step.toLocaleString("en")} · `, when(updated))));
  const drawActions = onChange((resume, run, start) => fill(actions,
    start && button("start", "New run", () => startDialog([start], { thread: id })), run && cancelButton(id, run),
    resume && resumeButton({ id, checkpoint: resume.head }, resume.label)));
  const el = h("header", null, h("a", { class: "icon-button", href: "#threads", "aria-label": "All threads" }, icon("back")), title, about, actions);
  el.update = (thread, root, shape, status, current) => {
    drawTitle(thread.inside ?? []);
    drawAbout(status, root.graph, thread.step, root.updated);
    const resumable = shape.resumable && (root.stalled || ["stopped", "failed", "crashed", "cancelled"].includes(status));
    drawActions(resumable && { head: root.checkpoint, label: status === "failed" ? "Retry" : "Resume" },
      ["running", "paused", "sleeping"].includes(current?.status) && status !== "done" && { id: current.id },
      shape.inputs && !session.user.read_only && { name: root.graph, inputs: shape.inputs });
  };
  return el;
}

export function threadView(params, signal) {
  const [id, inner] = [params.get("id") ?? "", params.get("in") ?? undefined];
  const at = { thread: id, in: inner };
  let shape, shown, settled, picture;

  const [head, past, missing, times] = [header(id), h("div", { class: "past" }), h("div"), h("div", { class: "waterfall" })];
  const steps = timeline(at, (checkpoint) => go({ checkpoint }));
  const drawing = canvas(signal, showTasks);
  const talk = conversation(id, inner);
  const views = new Map([["Graph", drawing.el], ["Conversation", talk], ["Time", times]]);
  const tabs = tabList(stages, "Views of the run", (view) => go({ view }));
  const desk = deskFor(`thread ${id}`);
  const troubles = attention(id);
  const details = panel(at);
  const live = liveRun(id, signal, drawLive);
  const el = h("div", { class: "thread" }, head,
    h("aside", { class: "side" }, h("section", { class: "attention", "aria-label": "Needs attention" }, desk, troubles.el), details.el),
    h("section", { class: "stage" }, h("header", null, tabs, past), h("div", { class: "scene" }, [...views.values()])), steps.el);

  desk.sitBelow(head, signal);

  // The panel may be out of sight: below cards, or on a phone below the graph.
  let wantsPanel = false;
  function showTasks(node) {
    wantsPanel = true;
    go({ node, tab: "Tasks" });
    refresh(); // The address may be as it was.
  }

  async function updatePanel(view) {
    await details.update(view);
    if (!wantsPanel || !view.node.length) return;
    wantsPanel = false;
    if (details.el.getBoundingClientRect().top > innerHeight - leastOfPanel) details.el.scrollIntoView();
  }

  // drawLive lays the stream over the picture. Paths in a stream start at the thread's own graph.
  function drawLive() {
    if (!picture) return;
    const { tally, latest, base, within, ...rest } = picture;
    const here = (t) => !inner || within.has(t.in);
    const tasks = latest && rest.running ? live.tasks?.filter(here).map((t) => ({ ...t, path: (t.path ?? []).slice(base.length) })) : null;
    drawing.mark(marksOf(tally, { ...rest, live: tasks }), keyOf(...asked().node));
    talk.showLive(latest ? live.replies : new Map());
    troubles.showLive(live);
  }

  const drawPast = onChange((step) => fill(past, step !== false &&
    [`As of step ${step.toLocaleString("en")}`, h("button", { class: "link", "data-act": "latest", onclick: () => go({ checkpoint: null }) }, "Follow the latest")]));

  async function loadPicture(thread, checkpoint, base) {
    const [c, trail] = await Promise.all([
      shown?.id === checkpoint ? shown : get("checkpoint", { ...at, checkpoint, brief: 1 }), get("trail", { ...at, checkpoint, since: shown?.id })]);
    [shown, settled] = [c, plus(trail.since ? settled : null, trail.settled)];
    const latest = checkpoint === thread.checkpoint;
    // The thread may have moved on since it was read, and then no step is open at this checkpoint.
    const next = latest && trail.open.nodes.length ? trail.open : { edges: [], nodes: (c.next ?? []).map((node) => ({ node, tasks: { ready: 1 } })) };
    picture = {
      tally: plus(settled, next), latest, base, within: new Set([inner, ...(thread.tasks ?? []).map((t) => t.in)]),
      running: latest && thread.status === "running" && thread.leased, chosen: latest ? [] : c.ran,
      breakpoints: latest ? thread.breakpoints?.map((b) => ({ ...b, path: b.path?.slice(base.length) })) : [],
    };
  }

  let timed, pictured;
  async function load() {
    const choice = asked();
    const reading = desk.update(async () => {
      const root = await get("thread", { thread: id });
      return { root, threads: [{ ...root, stalled: false }] }; // The header has the Resume button, so no card needs one.
    });
    const [{ root }, own, runs, graph] = await Promise.all([reading, inner && get("thread", at), get("runs", { thread: id }), shape ?? get("graph", at)]);
    const thread = own ?? root;
    const base = (thread.inside ?? []).map((level) => level.node);
    live.follow(root.leased && runs.current?.status === "running" && runs.current.id);
    const first = !shape;
    shape = graph;
    if (first) found();
    const [chat] = chatChannels(shape.inputs);
    const view = stages.includes(choice.view) ? choice.view : chat ? "Conversation" : "Graph";
    tabs.select(view);
    for (const [name, scene] of views) scene.classList.toggle("offstage", name !== view);
    if (first) drawing.draw(shape);
    const status = statusWord(root, runs.runs);
    head.update(thread, root, shape, status, runs.current);
    troubles.update(thread, runs.runs, Boolean(shape.topology));

    const checkpoint = choice.checkpoint || thread.checkpoint;
    if (!checkpoint) return; // Its first run is still queued.
    // While a thread runs, its journal changes with nothing else to show it.
    const version = JSON.stringify([root.updated, root.checkpoint, root.leased && Date.now()]);
    await Promise.all([pictured !== `${checkpoint} ${version}` && loadPicture(thread, checkpoint, base), steps.update(thread, checkpoint, status)]);
    pictured = `${checkpoint} ${version}`;
    drawPast(Boolean(choice.checkpoint) && shown.step);
    drawLive();
    const until = picture.latest ? Infinity : instant(shown.time);
    const work = [updatePanel({ thread, c: shown, topology: shape.topology, version, ...choice })];
    if (view === "Conversation") {
      work.push(talk.update({ checkpoint, version, channel: picture.latest && chat, base, until }).then(drawLive));
    }
    if (view === "Time" && timed !== pictured) {
      work.push(waterfall({ thread: id, inner, checkpoint, run: shown.run || root.run, base, until }).then((content) => {
        fill(times, content);
        timed = pictured;
      }));
    }
    await Promise.all(work);
  }

  function found() {
    el.hidden = false;
    fill(missing);
  }
  poll(signal, 500, () => load().then(found, (err) => {
    if (!["not_found", "bad_request"].includes(err.code) && (shape || err.code !== "forbidden")) throw err;
    const { checkpoint } = asked();
    el.hidden = true;
    drawMissing(err.message, Boolean(shape) && checkpoint);
  }));
  function drawMissing(message, checkpoint) {
    if (missing.firstChild) return;
    fill(missing, empty("cross", checkpoint ? `There is no checkpoint ${checkpoint}` : "This thread cannot be shown",
      checkpoint ? ["It may have been pruned. ", h("a", { class: "link", href: linkWith({ checkpoint: null }) }, "Show the latest")] : sentence(message)));
  }
  return [el, missing];
}
