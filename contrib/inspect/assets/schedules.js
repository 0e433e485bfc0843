// The runner's schedules.
import { link } from "./address.js";
import { get, poll } from "./api.js";
import { block, empty, exactly, h, muted, pill, sync } from "./dom.js";
import { valueView } from "./value.js";

const scheduleView = (s) => block(s.id, s.disabled ? pill("", "disabled") : pill("done", "enabled"),
  h("p", null, h("code", null, s.cron), s.zone && ` (${s.zone})`, ` runs ${s.graph} on `,
    s.thread ? h("a", { class: "thread-link", href: link("thread", { id: s.thread }) }, s.thread) : "a new thread each time"),
  s.next && !s.disabled && muted("Next: ", exactly(s.next)), s.until && muted("Until: ", exactly(s.until)), s.input != null && valueView(s.input));

export function schedulesView(_, signal) {
  const list = h("div", { class: "sheet records" });
  const nothing = h("div", { class: "sheet", hidden: true }, empty("clock", "No schedules", "A program adds one with its runner's SetSchedule."));
  poll(signal, 5000, async () => {
    const { schedules } = await get("schedules");
    sync(list, schedules, (s) => JSON.stringify(s), scheduleView);
    nothing.hidden = schedules.length > 0;
  });
  return h("div", { class: "page narrow" }, h("h1", null, "Schedules"), list, nothing);
}
