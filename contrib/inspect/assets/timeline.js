// A thread's checkpoints, newest first, loaded a page at a time.
import { get } from "./api.js";
import { arrows, count, fill, h, lazily, onChange, sentence, sync, toast, withExactTime } from "./dom.js";

const names = (list) => (list.length > 3 ? `${list.slice(0, 2).join(", ")} and ${list.length - 2} more` : list.join(", "));

export function titleOf(c) {
  const ran = names(c.ran ?? []);
  return { input: "Input", edit: "State edited", fork: `Forked from step ${c.step}`, update: `Updated as ${ran}` }[c.kind] ?? ran;
}

const clock = lazily(() => new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" }));

export function timeline(at, choose) {
  let entries = [];
  let head, current, next, loading;
  const [list, now] = [h("ol"), h("div")];
  const older = h("button", { class: "link", "data-act": "older", hidden: true, onclick: loadOlder }, "Show older steps");
  const jump = h("input", { type: "number", min: 1, placeholder: "Go to #", "aria-label": "Go to a checkpoint by its number",
    onchange: () => jump.valueAsNumber >= 1 && choose(Math.floor(jump.valueAsNumber)) });
  const newer = h("button", { class: "link", "data-act": "newest", hidden: true, onclick: () => choose(null) }, "Go to the newest steps");
  const scroller = h("div", { class: "scroll" }, now, newer, list, older);
  const el = h("section", { class: "timeline", "aria-label": "Timeline" }, h("header", null, h("h2", null, "Timeline"), jump), scroller);
  arrows(list, "ArrowUp", "ArrowDown");
  const watcher = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && loadOlder());
  watcher.observe(older);

  function item(c) {
    const button = h("button", { "data-checkpoint": c.id, onclick: () => choose(c.id) },
      h("span", { class: `step ${c.kind}` }, c.kind === "step" ? c.step : { input: "in", fork: "↳" }[c.kind] ?? "✎"),
      h("span", { class: "what" }, h("strong", null, c.said || titleOf(c)),
        h("small", withExactTime(c.time), `#${c.id} · ${clock().format(new Date(c.time))}`,
          c.errors && h("span", { class: "errors" }, ` · ${count(c.errors, "error")}`), c.by && ` · ${c.by}`,
          c.said ? ` · ${titleOf(c)}` : c.changed && ` · ${names(c.changed)}`)));
    return h("li", null, button);
  }

  function draw() {
    sync(list, entries, (c) => c.id, item);
    older.hidden = !next;
    el.style.setProperty("--disc", `${Math.max(26, 12 + 7 * String(head).length)}px`);
    jump.hidden = head <= 50;
    const stop = entries.some((c) => c.id === current) ? current : head;
    newer.hidden = entries[0]?.id === head;
    // Below a gap, the branch that is shown is the chosen checkpoint's.
    let ancestor = newer.hidden ? head : current;
    entries.forEach((c, i) => {
      const li = list.children[i];
      li.classList.toggle("left-behind", c.id !== ancestor && (newer.hidden || c.id < current));
      if (c.id === ancestor) ancestor = c.parent;
      li.firstChild.ariaCurrent = c.id === current ? "step" : null;
      li.firstChild.tabIndex = c.id === stop ? 0 : -1;
    });
  }

  async function loadOlder() {
    if (loading || !next) return;
    loading = true;
    const before = next;
    try {
      const page = await get("history", { ...at, before });
      if (before === next) [entries, next] = [[...entries, ...page.checkpoints], page.next];
      draw();
      watcher.unobserve(older); // to be told again if it is still in view
      watcher.observe(older);
    } catch (err) {
      toast(sentence(err.message), "bad");
    }
    loading = false;
  }

  // The superstep that is under way has no checkpoint yet.
  const drawNow = onChange((status, step, nodes) => {
    now.className = `now ${status}`;
    fill(now, nodes.length > 0 && [h("span", { class: "step" }, step),
      h("span", { class: "what" }, h("strong", null, names(nodes)), h("small", null, { stopped: "next to run", running: "not finished yet" }[status] ?? status))]);
  });

  async function update(summary, chosen, status) {
    const latest = summary.checkpoint;
    drawNow(status, summary.step + 1, [...new Set(summary.next ?? [])]);
    if (latest === head && chosen === current) return;
    const listed = () => entries.some((c) => c.id === chosen);
    if (chosen === latest ? !listed() : latest !== head && entries[0]?.id === head) {
      const page = await get("history", { ...at, before: latest + 1 });
      const top = entries[0]?.id;
      const fresh = page.checkpoints.filter((c) => !(c.id <= top));
      // Start afresh after a gap, or when following a long run has piled up entries.
      const joins = fresh.length < page.checkpoints.length && (entries.length < 500 || chosen !== latest);
      [entries, next] = joins ? [[...fresh, ...entries], next] : [page.checkpoints, page.next];
    }
    if (!listed()) {
      const page = await get("history", { ...at, before: Math.min(latest, chosen + 25) + 1 });
      [entries, next] = [page.checkpoints, page.next];
    }
    const moved = chosen !== current && (chosen !== latest || current !== head);
    [head, current] = [latest, chosen];
    draw();
    if (moved) reveal(list.querySelector("[aria-current]"));
  }

  // reveal scrolls only the timeline, and not the page around it.
  function reveal(row) {
    const [box, view] = [row?.getBoundingClientRect(), scroller.getBoundingClientRect()];
    if (box && (box.top < view.top || box.bottom > view.bottom)) scroller.scrollTop += box.top - view.top - view.height / 2 + box.height / 2;
  }
  return { el, update };
}
