// The list of sagas, and one saga.

import { SearchX, Workflow } from "lucide-preact";
import { useRead } from "../api/live.ts";
import { PHASES, type Saga } from "../api/types.ts";
import { go, link, pathOf, route } from "../state/route.ts";
import { mayAny } from "../state/session.ts";
import { Badge, Card, Facts, Moment, Notice, QueueLink, Relative } from "../ui/basics.tsx";
import { BlockedBadge, BlockedNotice } from "../ui/blocked.tsx";
import { ContentCards, JsonCard, Preview } from "../ui/content.tsx";
import { label } from "../ui/format.ts";
import { PAGE_SIZE, Pager, Row, SearchBox, type Tab, Tabs } from "../ui/lists.tsx";
import { PageHead } from "../ui/page.tsx";
import { Empty, Lacking, Loaded } from "../ui/states.tsx";

interface SagaPage {
  sagas: Saga[];
  next?: string;
}

export function useHasBlockedSagas(): boolean {
  return Boolean(useRead<SagaPage>("sagas", { blocked: true, limit: 1 }).data?.sagas.length);
}

function PhaseBadge({ saga }: { saga: Saga }) {
  return saga.blocked ? <BlockedBadge blocked={saga.blocked} /> : <Badge tone={saga.phase} />;
}

export function SagasPage() {
  const { phase, blocked, cursor } = route.value.params;
  const live = useRead<SagaPage>("sagas", { phase, blocked, cursor, limit: PAGE_SIZE });
  const hasBlocked = useHasBlockedSagas();
  const blockedLink = link(["sagas"], { blocked: true });
  const tabs: Tab[] = [undefined, ...PHASES].map((tab) => ({
    name: label(tab ?? "all"),
    href: link(["sagas"], { phase: tab }),
    isCurrent: tab === phase && !blocked,
  }));
  tabs.splice(2, 0, { name: "Blocked", href: blockedLink, isCurrent: Boolean(blocked) });

  const empty = () => {
    if (!mayAny("saga")) return <Lacking grant="saga:*" to="see any saga" />;
    if (blocked) return <Empty icon={Workflow} title="No saga is blocked" />;
    if (phase || cursor) return <Empty icon={SearchX} title="No sagas here" />;
    return (
      <Empty icon={Workflow} title="No sagas yet">
        <p>A saga is a piece of state with a deadline. If nobody finishes it in time, it sends exactly one message.</p>
        <pre>erelong saga --help</pre>
      </Empty>
    );
  };
  return (
    <>
      <PageHead title="Sagas" summary="State with a deadline, timed out exactly once" />
      {hasBlocked && !blocked && (
        <Notice tone="blocked" title="Some sagas are blocked.">
          They are past their deadline, but their timeouts cannot be sent. <a href={blockedLink}>Show them</a>
        </Notice>
      )}
      <Card>
        <Tabs name="Phase" tabs={tabs} />
        <div class="toolbar">
          <SearchBox
            name="Open a saga"
            placeholder="Open a saga by its id"
            onSearch={(id) => go(link(["sagas", id]))}
          />
        </div>
        <Loaded live={live}>{(page) => (page.sagas.length > 0 ? <Table {...page} /> : empty())}</Loaded>
      </Card>
    </>
  );
}

function Table({ sagas, next }: SagaPage) {
  return (
    <>
      <table class="sagas">
        <thead>
          <tr>
            <th>Saga</th>
            <th>Phase</th>
            <th>State</th>
            <th class="wide">Times out to</th>
            <th class="figure">Deadline</th>
          </tr>
        </thead>
        <tbody>
          {sagas.map((saga) => (
            <Row key={saga.id} href={link(["sagas", saga.id])}>
              <th scope="row">
                <a href={link(["sagas", saga.id])}>{saga.id}</a>
              </th>
              <td>
                <PhaseBadge saga={saga} />
              </td>
              <td class="long">
                <Preview payload={saga.state} />
              </td>
              <td class="wide">{saga.timeout && <QueueLink name={saga.timeout.queue} />}</td>
              <td class="figure" data-label="Deadline">
                {saga.deadline && <Relative time={saga.deadline} />}
              </td>
            </Row>
          ))}
        </tbody>
      </table>
      <Pager next={next}>In order of id</Pager>
    </>
  );
}

export function SagaPage({ id }: { id: string }) {
  const live = useRead<Saga>(pathOf("sagas", id));
  const details = ({ state, timeout, blocked, creator, revision, deadline }: Saga) => (
    <>
      {blocked && timeout && <BlockedNotice blocked={blocked} queue={timeout.queue} creator={creator} />}
      <div class="detail">
        <div>
          <JsonCard title="State" json={state} />
          {timeout && <ContentCards title="Timeout message" content={timeout} />}
        </div>
        <div>
          <Card title="Details">
            <Facts
              facts={[
                ["Revision", revision],
                ["Creator", creator],
                ["Deadline", deadline ? <Moment time={deadline} /> : "None"],
                ["Times out to", timeout && <QueueLink name={timeout.queue} />],
                ["Timeout", timeout && (timeout.final ? "Ends the saga" : "Leaves the saga waiting")],
              ]}
            />
          </Card>
        </div>
      </div>
    </>
  );
  return (
    <>
      <PageHead title={id} trail={[["Sagas", link(["sagas"])]]} beside={live.data && <PhaseBadge saga={live.data} />} />
      <Loaded live={live}>{details}</Loaded>
    </>
  );
}
