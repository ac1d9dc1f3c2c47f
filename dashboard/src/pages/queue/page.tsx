// One queue: its health, what falls due, its messages and its settings.

import { SendAction } from "../../actions/send.tsx";
import { read } from "../../api/client.ts";
import { useLive } from "../../api/live.ts";
import { type RatedQueue, readOverview } from "../../api/overview.ts";
import type { Queue, Settings } from "../../api/types.ts";
import { DueChart } from "../../charts/due.tsx";
import { Throughput } from "../../charts/throughput.tsx";
import { link, pathOf } from "../../state/route.ts";
import { may } from "../../state/session.ts";
import { Card, Facts } from "../../ui/basics.tsx";
import { label, number } from "../../ui/format.ts";
import { PageHead } from "../../ui/page.tsx";
import { Failure } from "../../ui/states.tsx";
import { HealthNotices } from "./health.tsx";
import { Messages } from "./messages.tsx";

async function readHealth(name: string, signal: AbortSignal): Promise<RatedQueue> {
  // A name sorts before all others that start with it.
  const [queue] = (await readOverview({ prefix: name, limit: 1 }, signal)).queues;
  if (queue?.name === name) return queue;
  // This fails with the reason, unless the queue has just been created.
  await read<Queue>(pathOf("queues", name), {}, signal);
  return readHealth(name, signal);
}

export function QueuePage({ name }: { name: string }) {
  const { data: queue, error } = useLive(name, (signal) => readHealth(name, signal));
  return (
    <>
      <PageHead title={name} trail={[["Queues", link([])]]}>
        <SendAction queue={name} />
      </PageHead>
      {error && !queue ? (
        <Card>
          <Failure error={error} />
        </Card>
      ) : (
        <>
          {queue && <HealthNotices queue={queue} />}
          <div class="charts">
            {may(`read:${name}`) && <DueChart queue={name} />}
            <Throughput rates={queue?.rates ?? []} />
          </div>
          <Messages name={name} queue={queue} />
          {queue && <SettingsCard settings={queue.settings} />}
        </>
      )}
    </>
  );
}

function SettingsCard({ settings }: { settings: Settings }) {
  const { backoff, rate } = settings;
  const limit = (most?: number) => (most === undefined ? "No limit" : number(most));
  return (
    <Card title="Settings">
      <div class="settings">
        <Facts
          facts={[
            ["Kind", label(settings.kind)],
            ["Lease", settings.lease],
            ["Attempts", number(settings.max_attempts)],
            ["Backoff", `${backoff.initial} to ${backoff.max}, ×${backoff.factor}, ±${number(100 * backoff.jitter)}%`],
            ["Keeps finished for", settings.keep_finished],
            ["Most pending", limit(settings.max_pending)],
            ["Most leased", limit(settings.max_leased)],
            ["Rate", rate ? `${number(rate.limit)} per ${rate.per}` : "No limit"],
          ]}
        />
      </div>
    </Card>
  );
}
