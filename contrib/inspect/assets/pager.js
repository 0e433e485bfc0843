// Moving through a list that the API gives in pages.
import { refresh } from "./api.js";
import { fill, h } from "./dom.js";

export function pager() {
  let cursors = [""];
  let next;
  const go = (to) => {
    [cursors, next] = [to, undefined];
    refresh();
    document.getElementById("main").scrollTo(0, 0);
  };
  const back = h("button", { onclick: () => cursors.length > 1 && go(cursors.slice(0, -1)) }, "Previous");
  const forward = h("button", { onclick: () => next && go([...cursors, next]) }, "Next");
  const label = h("span", { class: "muted" });
  const el = h("nav", { class: "pager", "aria-label": "Pages of the list", hidden: true }, back, label, forward);
  return {
    el,
    after: () => cursors.at(-1),
    reset: () => go([""]),
    show(page) {
      next = page.next;
      [back.disabled, forward.disabled] = [cursors.length === 1, !next];
      el.hidden = back.disabled && forward.disabled;
      fill(label, `Page ${cursors.length}`);
    },
  };
}
