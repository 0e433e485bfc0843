// Links to the other pages of a list.
import { fill, h, onChange } from "./dom.js";

export function pager() {
  const el = h("nav", { class: "pager", "aria-label": "Pages of the list", hidden: true });
  const to = (href, rel, label) => h("a", { class: "button", rel, href: href || null, onclick: () => document.getElementById("main").scrollTo(0, 0) }, label);
  const show = onChange(({ back, backLabel = "Previous", label, next }) => {
    el.hidden = !back && !next;
    fill(el, to(back, "prev", backLabel), label && h("span", { class: "muted" }, label), to(next, "next", "Next"));
  });
  return { el, show };
}
