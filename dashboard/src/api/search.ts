// Finding a queue's messages.

import { type Params, pathOf } from "../state/route.ts";
import { hasStatus, read } from "./client.ts";
import type { Message, MessagePage } from "./types.ts";

/** A search that finds little goes on for this long before it shows what it has. */
const PATIENCE_MS = 400;

export const SEARCH_FIELDS = ["id", "key", "group", "header", "error"] as const;
export type SearchField = (typeof SEARCH_FIELDS)[number];
export type Filters = Partial<Record<SearchField | "due_from" | "due_before", string>>;

export function filtersIn(params: Record<string, string | undefined>): Filters {
  const names = [...SEARCH_FIELDS, "due_from", "due_before"];
  return Object.fromEntries(Object.entries(params).filter(([name]) => names.includes(name)));
}

/** The API's selector has no key, so a key is first looked up and then selected by its id. */
export async function selectorFor(queue: string, { id, key, ...rest }: Filters, signal: AbortSignal) {
  if (key === undefined) return { ...rest, ids: id === undefined ? undefined : [id] };
  try {
    const holder = await read<Message>(pathOf("queues", queue, "keys", key), {}, signal);
    return { ...rest, ids: id === undefined || id === holder.id ? [holder.id] : [] };
  } catch (error) {
    if (hasStatus(error, 404)) return { ...rest, ids: [] };
    throw error;
  }
}

interface Wanted {
  filters: Filters;
  status?: string;
  cursor?: string;
  limit: number;
}

export async function search(queue: string, { filters, status, cursor, limit }: Wanted, signal: AbortSignal) {
  const { ids, ...selector } = await selectorFor(queue, filters, signal);
  const found: MessagePage = { messages: [], next: cursor };
  if (ids?.length === 0) return { messages: [] };
  const deadline = performance.now() + PATIENCE_MS;
  do {
    const params: Params = {
      ...selector,
      ids: ids?.[0],
      status,
      cursor: found.next,
      limit: limit - found.messages.length,
    };
    const page = await read<MessagePage>(pathOf("queues", queue, "messages"), params, signal);
    found.messages.push(...page.messages);
    found.next = page.next;
  } while (found.next && found.messages.length < limit && performance.now() < deadline);
  return found;
}
