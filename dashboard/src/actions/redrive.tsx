// Starting dead messages again.

import { RotateCcw } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { type Write, write } from "../api/client.ts";
import type { Live } from "../api/live.ts";
import { type Filters, selectorFor } from "../api/search.ts";
import { pathOf } from "../state/route.ts";
import { counted, sentence } from "../ui/format.ts";
import { Action, Dialog, missing } from "./dialog.tsx";
import { Field, given, VERBATIM } from "./fields.tsx";

export interface Count {
  count: number;
}

export function redriving(queue: string, body: object): Write {
  return { method: "POST", path: pathOf("queues", queue, "redrive"), body };
}

export function redriven({ count }: Count): string {
  return count ? `Redrove ${counted(count, "message")}.` : "Nothing was redriven: no such message is dead any more.";
}

interface Props {
  queue: string;
  filters: Filters;
}

export function RedriveAction({ queue, filters, children }: Props & { children: string }) {
  return (
    <Action
      icon={RotateCcw}
      lacks={missing(`manage:${queue}`)}
      does={<RedriveDialog queue={queue} filters={filters} />}
    >
      {children}
    </Action>
  );
}

async function plan(queue: string, filters: Filters, signal: AbortSignal) {
  const selector = { ...(await selectorFor(queue, filters, signal)), status: "dead" };
  return { selector, ...(await write<Count>(redriving(queue, { ...selector, dry_run: true }))) };
}

function RedriveDialog({ queue, filters }: Props) {
  const [{ data, error }, setPlan] = useState<Live<Count & { selector: object }>>({});
  useEffect(() => {
    const stop = new AbortController();
    plan(queue, filters, stop.signal).then(
      (data) => setPlan({ data }),
      (error: Error) => setPlan({ error }),
    );
    return () => stop.abort();
  }, [queue, filters]);

  const which = Object.keys(filters).length ? "dead messages that match your search" : "dead messages";
  return (
    <Dialog
      title={`Redrive in ${queue}`}
      verb={data ? `Redrive ${counted(data.count, "message")}` : "Counting…"}
      isReady={Boolean(data?.count)}
      request={(form) => redriving(queue, { ...data?.selector, spread: given(form, "spread") })}
      report={redriven}
    >
      <p>All {which} start again with no attempts used, and workers will run them.</p>
      <Field name="Spread over" hint="optional, such as 10m; otherwise all are due at once">
        <input name="spread" {...VERBATIM} />
      </Field>
      {error && (
        <p class="error" role="alert">
          {sentence(error)}
        </p>
      )}
    </Dialog>
  );
}
