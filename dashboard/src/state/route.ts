// Where the user is. It lives after the # of the address, filters too, so that any view can be shared.

import { signal } from "@preact/signals";

export type Params = Record<string, string | number | boolean | undefined>;

interface Route {
  segments: string[];
  params: Record<string, string | undefined>;
}

function current(): Route {
  const [path = "", ...query] = location.hash.slice(1).split("?");
  const params = Object.fromEntries([...new URLSearchParams(query.join("?"))].filter(([, value]) => value));
  try {
    return { segments: path.split("/").filter(Boolean).map(decodeURIComponent), params };
  } catch {
    // Broken percent-encoding names no page.
    return { segments: [path], params };
  }
}

export const route = signal(current());
addEventListener("hashchange", () => (route.value = current()));

/** Segments joined into a path, for the API or for a link. */
export function pathOf(...segments: string[]): string {
  return segments.map(encodeURIComponent).join("/");
}

export function withQuery(path: string, params: Params): string {
  const given = Object.entries(params).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return query ? `${path}?${query}` : path;
}

export function link(segments: string[], params: Params = {}): string {
  return withQuery(`#/${pathOf(...segments)}`, params);
}

export function messageLink(queue: string, id: string): string {
  return link(["queues", queue, "messages", id]);
}

/** A link to the first page of this view, with some filters changed. */
export function refined(change: Params): string {
  return link(route.value.segments, { ...route.value.params, cursor: undefined, ...change });
}

export function go(href: string) {
  location.hash = href;
}
