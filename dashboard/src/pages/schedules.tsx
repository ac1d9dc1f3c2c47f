// The list of recurring schedules, and one schedule.

import { CalendarClock } from "lucide-preact";
import { useRead } from "../api/live.ts";
import type { Schedule } from "../api/types.ts";
import { go, link, pathOf, route } from "../state/route.ts";
import { mayAny } from "../state/session.ts";
import { Badge, Card, Facts, QueueLink, Relative } from "../ui/basics.tsx";
import { BlockedBadge, BlockedNotice } from "../ui/blocked.tsx";
import { ContentCards } from "../ui/content.tsx";
import { localTime } from "../ui/format.ts";
import { PAGE_SIZE, Pager, Row, SearchBox } from "../ui/lists.tsx";
import { PageHead } from "../ui/page.tsx";
import { Empty, Lacking, Loaded } from "../ui/states.tsx";
import { Timeline } from "../ui/timeline.tsx";

const ORDINALS = ["Next", "Second", "Third", "Fourth", "Fifth"];

interface SchedulePage {
  schedules: Schedule[];
  next?: string;
}

function StateBadge({ schedule: { blocked, paused } }: { schedule: Schedule }) {
  return blocked ? <BlockedBadge blocked={blocked} /> : <Badge tone={paused ? "paused" : "active"} />;
}

function Timing({ schedule: { cron, every, time_zone } }: { schedule: Schedule }) {
  if (cron === undefined) return <>Every {every}</>;
  return (
    <>
      <code>{cron}</code> <span class="quiet">{time_zone}</span>
    </>
  );
}

export function SchedulesPage() {
  const live = useRead<SchedulePage>("schedules", { cursor: route.value.params.cursor, limit: PAGE_SIZE });
  const empty = mayAny("schedule") ? (
    <Empty icon={CalendarClock} title="No schedules yet">
      <p>A schedule sends a message by a cron line or at a fixed interval.</p>
      <pre>erelong schedule --help</pre>
    </Empty>
  ) : (
    <Lacking grant="schedule:*" to="see any schedule" />
  );
  const open = (name: string) => go(link(["schedules", name.trim()]));
  return (
    <>
      <PageHead title="Schedules" summary="Messages that recur, by cron or at an interval" />
      <Card>
        <div class="toolbar">
          <SearchBox name="Open a schedule" placeholder="Open a schedule by its name" onSearch={open} />
        </div>
        <Loaded live={live}>{(page) => (page.schedules.length > 0 ? <Table {...page} /> : empty)}</Loaded>
      </Card>
    </>
  );
}

function Table({ schedules, next }: SchedulePage) {
  const runs = ({ next: [first, ...rest] = [] }: Schedule) =>
    first && (
      <>
        <Relative time={first} /> <span class="quiet">· {localTime(first, "dayAndMinute")}</span>
        {rest[0] && (
          <div class="second">
            then <Relative time={rest[0]} />
          </div>
        )}
      </>
    );
  return (
    <>
      <table class="schedules">
        <thead>
          <tr>
            <th>Schedule</th>
            <th>State</th>
            <th>Runs</th>
            <th class="wide">Sends to</th>
            <th class="figure">Next runs</th>
          </tr>
        </thead>
        <tbody>
          {schedules.map((schedule) => (
            <Row key={schedule.name} href={link(["schedules", schedule.name])}>
              <th scope="row">
                <a href={link(["schedules", schedule.name])}>{schedule.name}</a>
              </th>
              <td>
                <StateBadge schedule={schedule} />
              </td>
              <td class="long">
                <Timing schedule={schedule} />
              </td>
              <td class="wide">
                <QueueLink name={schedule.queue} />
              </td>
              <td class="figure">{runs(schedule)}</td>
            </Row>
          ))}
        </tbody>
      </table>
      <Pager next={next}>In order of name</Pager>
    </>
  );
}

export function SchedulePage({ name }: { name: string }) {
  const live = useRead<Schedule>(pathOf("schedules", name));
  const details = (schedule: Schedule) => {
    const { queue, creator, blocked, next = [] } = schedule;
    const steps = next.map((time, index) => ({ name: ORDINALS[index] ?? time, time, tone: "scheduled" }));
    return (
      <>
        {blocked && <BlockedNotice blocked={blocked} queue={queue} creator={creator} />}
        <div class="detail">
          <div>
            <Card title="Next runs">
              {steps.length > 0 ? <Timeline steps={steps} /> : <p class="caption">No run is coming.</p>}
            </Card>
            <ContentCards content={schedule} />
          </div>
          <div>
            <Card title="Details">
              <Facts
                facts={[
                  ["Runs", <Timing schedule={schedule} />],
                  ["Sends to", <QueueLink name={queue} />],
                  ["Group", schedule.group],
                  ["Missed runs", schedule.missed === "all" ? "Each is sent" : "Only the latest is sent"],
                  ["Overlap", schedule.overlap === "skip" ? "Skips while the last is unfinished" : "Allowed"],
                  ["Creator", creator],
                ]}
              />
            </Card>
          </div>
        </div>
      </>
    );
  };
  const trail: [string, string][] = [["Schedules", link(["schedules"])]];
  return (
    <>
      <PageHead title={name} trail={trail} beside={live.data && <StateBadge schedule={live.data} />} />
      <Loaded live={live}>{details}</Loaded>
    </>
  );
}
