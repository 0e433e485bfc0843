// Panning and zooming a drawing, by pointer, wheel and keyboard.

const margin = 28;
const readable = 0.6; // below this scale, labels are too small

export function viewport(surface, scene, signal) {
  let size, focus;
  let [x, y, scale] = [0, 0, 1];
  let mode = "auto"; // or "fit", "follow" or "manual"

  const apply = () => scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  const whole = () => Math.min(1.1, (surface.clientWidth - 2 * margin) / size.width, (surface.clientHeight - 3 * margin) / size.height);

  // A graph too large to read whole is shown around the node that is at work.
  function place() {
    if (!size || mode === "manual" || whole() <= 0) return;
    scale = mode === "fit" || whole() >= readable || (mode === "auto" && !focus) ? whole() : 0.8;
    const along = (room, length, middle) =>
      (length * scale <= room - 2 * margin ? (room - length * scale) / 2 : Math.min(margin, Math.max(room - margin - length * scale, room / 2 - middle * scale)));
    x = along(surface.clientWidth, size.width, focus ? focus.x + focus.width / 2 : size.width / 2);
    y = along(surface.clientHeight - margin, size.height, focus ? focus.y + focus.height / 2 : 0);
    apply();
  }

  function move(dx, dy) {
    [x, y, mode] = [x + dx, y + dy, "manual"];
    apply();
  }

  function zoom(by, cx = surface.clientWidth / 2, cy = surface.clientHeight / 2) {
    if (!size) return;
    const factor = Math.min(2.5, Math.max(Math.min(whole(), 0.3), scale * by)) / scale;
    scale *= factor;
    move((cx - x) * (1 - factor), (cy - y) * (1 - factor));
  }

  const enter = (to) => () => {
    mode = to;
    place();
  };

  const pointers = new Map();
  const local = (e) => {
    const box = surface.getBoundingClientRect();
    return [e.clientX - box.left, e.clientY - box.top];
  };
  surface.addEventListener("pointerdown", (e) => {
    if (e.button !== 0) return;
    pointers.set(e.pointerId, local(e));
  });
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (e) => pointers.delete(e.pointerId), { signal });
  surface.addEventListener("pointermove", (e) => {
    const [was, now] = [pointers.get(e.pointerId), local(e)];
    if (!was) return;
    // Capturing the pointer takes its click from a node, so that waits for a real drag.
    if (!surface.hasPointerCapture(e.pointerId) && Math.hypot(now[0] - was[0], now[1] - was[1]) < 4) return;
    surface.setPointerCapture(e.pointerId);
    pointers.set(e.pointerId, now);
    const other = [...pointers].find(([id]) => id !== e.pointerId)?.[1];
    const span = (at) => Math.hypot(at[0] - other[0], at[1] - other[1]) || 1;
    if (other) zoom(span(now) / span(was), ...other);
    else move(now[0] - was[0], now[1] - was[1]);
  });
  surface.addEventListener("wheel", (e) => {
    if (e.ctrlKey || e.metaKey) zoom(Math.exp(-Math.max(-30, Math.min(30, e.deltaY)) / 120), ...local(e));
    else if (getComputedStyle(surface).touchAction === "none") move(-e.deltaX, -e.deltaY);
    else return; // on a narrow page, the wheel scrolls the page
    e.preventDefault();
  }, { passive: false });
  surface.addEventListener("keydown", (e) => {
    const act = {
      ArrowLeft: () => move(60, 0), ArrowRight: () => move(-60, 0), ArrowUp: () => move(0, 60), ArrowDown: () => move(0, -60),
      "+": () => zoom(1.3), "=": () => zoom(1.3), "-": () => zoom(1 / 1.3), 0: enter("fit"),
    }[e.key];
    if (!act || e.ctrlKey || e.metaKey || e.altKey) return;
    e.preventDefault();
    act();
  });
  const resizes = new ResizeObserver(place);
  resizes.observe(surface);
  signal.addEventListener("abort", () => resizes.disconnect());

  return {
    zoom,
    fit: enter("fit"),
    follow: enter("follow"),
    setSize(to) {
      size = to;
      place();
    },
    setFocus(to) {
      focus = to;
      place();
    },
  };
}
