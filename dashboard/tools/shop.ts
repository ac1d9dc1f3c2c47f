// The messages of an imagined shop, so that there is something to look at.

import { setTimeout } from "node:timers/promises";
import { type Api, times } from "../tests/support/server.ts";

const HOUR_MS = 3_600_000;
const pick = <T>(...choices: T[]) => choices[Math.floor(Math.random() * choices.length)];
let lastOrder = 48_200;

function email(template: string) {
  const order = ++lastOrder;
  return {
    payload: { template, to: `customer${order % 977}@example.org`, order, locale: pick("en", "de", "fr") },
    headers: { tenant: pick("7", "12", "31") },
    key: `${template}/${order}`,
  };
}

function webhook() {
  const data = { order: ++lastOrder, total: 1200 + (lastOrder % 89) * 50, currency: "EUR", gift: false };
  return {
    payload: { event: pick("order.paid", "order.shipped"), url: "https://hooks.example.com/orders", data },
    headers: { tenant: pick("7", "12", "31"), "content-type": "application/json" },
    key: `hook/${lastOrder}`,
  };
}

/** A delay within `hours`, more likely in the daytime. */
function daytime(hours: number): string {
  for (;;) {
    const delay = Math.random() * hours * HOUR_MS;
    const hour = ((Date.now() + delay) / HOUR_MS) % 24;
    const weight = 0.06 + Math.exp(-((hour - 9) ** 2) / 5) + 0.6 * Math.exp(-((hour - 17) ** 2) / 9);
    if (Math.random() < weight) return `${Math.ceil(delay)}ms`;
  }
}

export async function stock(api: Api) {
  await api.sendDead(
    "webhooks",
    "POST https://hooks.example.com/orders: 503 Service Unavailable",
    ...times(9, webhook),
  );
  await api.sendDead("webhooks", "connect ETIMEDOUT after 10s", ...times(5, webhook));
  await api.send(
    "webhooks",
    ...times(212, () => ({ ...webhook(), after: `${200 + Math.floor(Math.random() ** 2 * 3000)}s` })),
  );
  for (const [queue, thousands, hours] of [
    ["reminders", 3, 26],
    ["renewals", 24, 720],
  ] as const) {
    for (let batch = 0; batch < thousands; batch++) {
      await api.send(queue, ...times(977, () => ({ ...email(queue.slice(0, -1)), after: daytime(hours) })));
    }
  }

  await api.send("invoices", ...times(843, (index) => ({ payload: { invoice: 9100 + index } })));
  await api.send("mail", ...times(96, () => ({ ...email("review"), after: daytime(100) })));
  await api.call("PATCH", "queues/exports", { max_pending: 50, kind: "outbox" });
  await api.send("exports", ...times(50, (index) => ({ payload: { report: index }, after: "3h" })));

  for (let order = 48_190; order < 48_202; order++) {
    const queue = order % 6 ? "orders" : "exports";
    const timeout = { queue, after: order % 3 ? `${order % 17}m30s` : "1ms", payload: { cancel: order } };
    await api.call("POST", `sagas/order-${order}`, {
      revision: 0,
      state: { step: "payment", order, total: 2400 },
      timeout,
    });
    if (order % 3 === 1 && order % 2)
      await api.call("POST", `sagas/order-${order}`, { revision: 1, phase: "completed" });
  }
  for (const [name, timing] of Object.entries({
    "daily-digest": { cron: "0 9 * * *", time_zone: "Europe/Paris" },
    "monthly-statements": { cron: "30 2 1 * *" },
    "refresh-prices": { every: "15m", overlap: "skip" },
    "winter-sale": { cron: "0 8 * * MON", time_zone: "America/New_York", paused: true },
  })) {
    await api.call("PUT", `schedules/${name}`, { queue: "mail", payload: { job: name }, ...timing });
  }
}

/** Sends and completes messages until `signal` aborts. */
export async function trade(api: Api, signal: AbortSignal) {
  const rates = { mail: 34, orders: 58, "search-index": 120, webhooks: 21, reminders: 0 };
  for (const [queue, rate] of Object.entries(rates)) {
    await api.send(queue, ...times(2 + (rate % 7), webhook));
    await api.lease(queue, 2 + (rate % 7));
  }
  while (!signal.aborted) {
    for (const [queue, rate] of Object.entries(rates)) {
      const wave = (period: number) => Math.sin(Date.now() / period + rate);
      const count = Math.round(rate * (0.5 + 0.15 * wave(5200) + 0.12 * wave(13_000)));
      if (count) await api.send(queue, ...times(count, queue === "mail" ? () => email("receipt") : webhook));
      await api.completeReady(queue, Math.ceil(1 + rate * (0.53 + 0.1 * wave(9000))));
    }
    await setTimeout(500);
  }
}
