// The table of queues, with the troubled ones first.

import type { OverviewPage, RatedQueue } from "../../api/overview.ts";
import type { Status } from "../../api/types.ts";
import { Sparkline } from "../../charts/throughput.tsx";
import { link } from "../../state/route.ts";
import { label, number, perSecond } from "../../ui/format.ts";
import { Row } from "../../ui/lists.tsx";
import { HealthBadges } from "../queue/health.tsx";

const COLUMNS = ["scheduled", "ready", "leased", "dead"] as const satisfies Status[];

/** The troubled queues of `whole` lead the table, wherever their names would put them. */
export function QueueTable({ page, whole }: { page: RatedQueue[]; whole?: OverviewPage }) {
  const fresher = (queue: RatedQueue) => page.find(({ name }) => name === queue.name) ?? queue;
  const troubled = (whole?.queues ?? []).map(fresher).filter((queue) => queue.troubles.length > 0);
  const others = page.filter((queue) => !troubled.includes(queue));
  const isCut = whole && whole.troubled > whole.queues.length;
  const cut = isCut ? `: the worst ${troubled.length} of ${number(whole.troubled)}` : "";
  return (
    <table class="queues">
      <thead>
        <tr>
          <th>Queue</th>
          {COLUMNS.map((status) => (
            <th key={status} class="figure">
              {label(status)}
            </th>
          ))}
          <th class="figure wide">Sent</th>
          <th class="figure wide rate">Completed</th>
        </tr>
      </thead>
      <Section heading={`Needs attention${cut}`} queues={troubled} />
      <Section heading={troubled.length > 0 ? "Other queues" : undefined} queues={others} />
    </table>
  );
}

function Section({ heading, queues }: { heading?: string; queues: RatedQueue[] }) {
  if (queues.length === 0) return null;
  return (
    <tbody>
      {heading && (
        <tr class="section">
          <th scope="rowgroup" colSpan={7}>
            {heading}
          </th>
        </tr>
      )}
      {queues.map((queue) => (
        <QueueRow key={queue.name} queue={queue} />
      ))}
    </tbody>
  );
}

function QueueRow({ queue }: { queue: RatedQueue }) {
  const href = link(["queues", queue.name]);
  const latest = queue.rates.at(-1);
  const rate = (value?: number) => (value ? perSecond(value) : <span class="zero">{latest ? "0/s" : "–"}</span>);
  return (
    <Row href={href}>
      <th scope="row">
        <div class="named">
          <a href={href}>{queue.name}</a>
          <HealthBadges queue={queue} />
        </div>
      </th>
      {COLUMNS.map((status) => (
        <td key={status} class="figure" data-label={label(status)}>
          {queue.counts[status] === 0 ? (
            <span class="zero">0</span>
          ) : (
            <a href={link(["queues", queue.name], { status })} class={status} tabIndex={-1}>
              {number(queue.counts[status])}
            </a>
          )}
        </td>
      ))}
      <td class="figure wide">{rate(latest?.sent)}</td>
      <td class="figure wide">
        <div class="trend">
          <Sparkline rates={queue.rates} name="completed" />
          <span>{rate(latest?.completed)}</span>
        </div>
      </td>
    </Row>
  );
}
