// The JSON API, and polling it.
import { fill, sentence } from "./dom.js";

// parse keeps a number that JavaScript would change, such as 2^53+1, as it was written.
export const parse = (text) =>
  JSON.parse(text, (_, value, { source }) => (typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value));

// queryOf leaves out what is empty, and repeats a name for each item of a list.
export const queryOf = (params) =>
  new URLSearchParams(Object.entries(params).flatMap(([name, value]) => [value].flat().filter(Boolean).map((v) => [name, v])));

// An error with no code is not the API's, so the request may or may not have had its effect.
async function call(route, params, init) {
  const query = queryOf(params);
  let response, text;
  try {
    response = await fetch(`api/${route}?${query}`, init);
    text = await response.text();
  } catch {
    throw new Error("the server cannot be reached");
  }
  if (!response.headers.get("Content-Type")?.startsWith("application/json")) {
    throw new Error(`the server answered with status ${response.status}; you may need to sign in again`);
  }
  const body = parse(text);
  if (!response.ok) throw Object.assign(new Error(body.message), { code: body.code });
  return body;
}

let changes = 0;

// get reads again if a change overtook it, or an answered card would flash back.
export async function get(route, params = {}) {
  const before = changes;
  const body = await call(route, params);
  return before === changes ? body : get(route, params);
}

const [viewWakers, frameWakers] = [new Set(), new Set()];

// refresh makes the view's polls run now. A fast run calls it many times a second, so
// it leaves out those of the frame around the view, which read other threads.
export const refresh = () => viewWakers.forEach((wake) => wake());
const refreshAll = () => [...viewWakers, ...frameWakers].forEach((wake) => wake());
document.addEventListener("visibilitychange", refreshAll);

// post names the user whom the page shows, so that nothing goes out under another's name.
export async function post(route, params, body) {
  try {
    return await call(route, { ...params, user: session.user.name }, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  } finally {
    changes++;
    refreshAll();
  }
}

export const session = { user: {} };

const failures = new Map();

function report(source, err) {
  if (err) failures.set(source, sentence(err.message) + (err.code === "forbidden" ? "" : " Trying again…"));
  else failures.delete(source);
  const banner = document.getElementById("offline");
  const [first] = failures.values();
  banner.hidden = !first;
  if (first) fill(banner, first);
}

// poll calls load until signal aborts, never twice at once, and not while the tab
// is hidden. A slow load is repeated less often, so it cannot swamp the server, but one stall
// of the server must not leave a view stale for long after it.
// If what it reads is loaded already, it begins by waiting.
export async function poll(signal, interval, load, { ofFrame, loaded } = {}) {
  const wakers = ofFrame ? frameWakers : viewWakers;
  const longestRest = ofFrame ? 60000 : 5000;
  let woken, wake;
  const waker = () => {
    woken = true;
    wake?.();
  };
  wakers.add(waker);
  signal.addEventListener("abort", waker);
  for (let first = true; !signal.aborted; first = false) {
    woken = false;
    const began = performance.now();
    if (first ? !loaded : !document.hidden) await load().then(() => report(waker), (err) => report(waker, err));
    if (woken) continue;
    const rest = Math.max(interval, Math.min(longestRest, 4 * (performance.now() - began)));
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, rest);
    });
  }
  wakers.delete(waker);
  report(waker);
}
