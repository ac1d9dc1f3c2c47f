// Every queue at a glance.

import { Inbox, SearchX } from "lucide-preact";
import { SendAction } from "../../actions/send.tsx";
import { useLive } from "../../api/live.ts";
import { type OverviewPage as Summary, readOverview, readWholeOverview } from "../../api/overview.ts";
import { track } from "../../api/rates.ts";
import { Throughput } from "../../charts/throughput.tsx";
import { refined, route } from "../../state/route.ts";
import { mayAny } from "../../state/session.ts";
import { Card } from "../../ui/basics.tsx";
import { brief, counted, label, number } from "../../ui/format.ts";
import { PAGE_SIZE, Pager, SearchBox } from "../../ui/lists.tsx";
import { PageHead } from "../../ui/page.tsx";
import { Empty, Lacking, Loaded } from "../../ui/states.tsx";
import { QueueTable } from "./table.tsx";

const TILES = [
  ["scheduled", "Not due yet"],
  ["ready", "Waiting for a worker"],
  ["leased", "With a worker"],
  ["dead", "Given up on"],
] as const;

export function OverviewPage() {
  const { prefix, cursor } = route.value.params;
  const rated = (summary: Summary) => ({ ...summary, rates: track(`${prefix ?? ""}*`, summary.totals) });

  // One small page opens the view, however many queues there are. The sum of the rest follows.
  const page = useLive(`${prefix} ${cursor}`, async (signal) => {
    const summary = await readOverview({ prefix, cursor, limit: PAGE_SIZE }, signal);
    return cursor || summary.next ? { ...summary, rates: undefined } : rated(summary);
  });
  const isPartial = Boolean(cursor || page.data?.next);
  const rest = useLive(isPartial ? `${prefix}` : undefined, (signal) => readWholeOverview(prefix, signal).then(rated));
  const whole = isPartial ? rest.data : page.data;

  const filter = (text: string) => location.replace(refined({ prefix: text.trim() }));
  const isFirstVisit = !prefix && whole?.covered === 0;
  return (
    <>
      <PageHead title="Queues" summary={whole ? verdict(whole, prefix) : page.error ? "\u00a0" : "Counting…"}>
        <SendAction />
      </PageHead>
      {isFirstVisit ? (
        <Card>
          <NoQueues />
        </Card>
      ) : (
        <>
          <div class="summary">
            <dl class="tiles">
              {TILES.map(([status, meaning]) => (
                <div key={status} class="card" data-tone={status}>
                  <dt>{label(status)}</dt>
                  <dd title={whole && number(whole.counts[status])}>{whole ? brief(whole.counts[status]) : "–"}</dd>
                  <dd class="quiet">{meaning}</dd>
                </div>
              ))}
            </dl>
            <Throughput rates={whole?.rates ?? []} />
          </div>
          <Card>
            <div class="toolbar">
              <SearchBox name="Filter queues" placeholder="Name starts with…" value={prefix} onType={filter} />
            </div>
            <Loaded live={page}>
              {({ queues, next }) =>
                queues.length === 0 ? (
                  <Empty icon={SearchX} title="No queue matches">
                    <p>Names are matched from their start, and case matters.</p>
                  </Empty>
                ) : (
                  <>
                    <QueueTable page={queues} whole={cursor ? undefined : whole} />
                    <Pager next={next} />
                  </>
                )
              }
            </Loaded>
          </Card>
        </>
      )}
    </>
  );
}

function verdict({ covered, troubled }: Summary, prefix: string | undefined): string {
  const queues = counted(covered, "queue") + (prefix ? ` starting with “${prefix}”` : "");
  if (troubled === 0) return covered ? `${queues}, none in trouble` : queues;
  return `${queues}, ${number(troubled)} ${troubled === 1 ? "needs" : "need"} attention`;
}

function NoQueues() {
  if (!mayAny("send", "edit", "lease", "read", "manage")) return <Lacking grant="read:*" to="see any queue" />;
  return (
    <Empty icon={Inbox} title="No queues yet">
      <p>A queue appears with its first message. Send one with the button above, or from a terminal:</p>
      <pre>{`erelong send mail '{"to": "a@example.org"}' --after 10m`}</pre>
    </Empty>
  );
}
