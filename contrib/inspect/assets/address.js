// The page's address, which holds all that is needed to show a view again.
import { queryOf } from "./api.js";

export const link = (view, params = {}) => `#${view}?${queryOf(params)}`;

export function address() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view, params: new URLSearchParams(query) };
}

// linkWith returns the present address with some parameters changed.
export function linkWith(changes) {
  const { view, params } = address();
  const kept = Object.fromEntries([...params.keys()].map((name) => [name, params.getAll(name)]));
  return link(view || "threads", { ...kept, ...changes });
}

export function go(changes) {
  location.hash = linkWith(changes);
}

// amend is go for a change that Back should skip, such as each letter of a search.
export const amend = (changes) => location.replace(linkWith(changes));
