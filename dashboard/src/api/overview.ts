// Reading summaries of queues, and their rates.

import type { Params } from "../state/route.ts";
import { read } from "./client.ts";
import { type Rate, track } from "./rates.ts";
import { type Overview, type QueueHealth, STATUSES, TROUBLES } from "./types.ts";

const TROUBLED_MAX = 50;

export type RatedQueue = QueueHealth & { rates: Rate[] };
export type OverviewPage = Omit<Overview, "queues"> & { queues: RatedQueue[] };

export async function readOverview(params: Params, signal: AbortSignal): Promise<OverviewPage> {
  const page = await read<Overview>("overview", params, signal);
  return { ...page, queues: page.queues.map((queue) => ({ ...queue, rates: track(queue.name, queue.totals) })) };
}

/** One summary of all the queues that start with `prefix`, read a thousand at a time. It keeps the most troubled. */
export async function readWholeOverview(prefix: string | undefined, signal: AbortSignal): Promise<OverviewPage> {
  const whole = await readOverview({ prefix, limit: 1000 }, signal);
  while (whole.next) {
    const page = await readOverview({ prefix, limit: 1000, cursor: whole.next }, signal);
    whole.covered += page.covered;
    whole.troubled += page.troubled;
    whole.totals.sent += page.totals.sent;
    whole.totals.completed += page.totals.completed;
    for (const status of STATUSES) whole.counts[status] += page.counts[status];
    whole.queues.push(...page.queues);
    whole.next = page.next;
  }
  const worst = TROUBLES.flatMap((trouble) => whole.queues.filter((queue) => queue.troubles[0] === trouble));
  return { ...whole, queues: worst.slice(0, TROUBLED_MAX) };
}
