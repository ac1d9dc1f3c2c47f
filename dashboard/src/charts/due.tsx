// What falls due when, in one queue.

import { useRef } from "preact/hooks";
import { read } from "../api/client.ts";
import { useLive } from "../api/live.ts";
import type { Forecast } from "../api/types.ts";
import { pathOf, refined, route } from "../state/route.ts";
import { now } from "../state/session.ts";
import { Card } from "../ui/basics.tsx";
import { counted, localTime, number, type TimeStyle } from "../ui/format.ts";
import { Tabs } from "../ui/lists.tsx";
import { Loaded } from "../ui/states.tsx";
import { ceiling, Plot } from "./plot.tsx";

const MINUTE_MS = 60_000;

interface Range {
  name: string;
  words: string;
  stepMinutes: number;
  steps: number;
  stepsPerTick: number;
  tickStyle: TimeStyle;
}

const RANGES = [
  { name: "1h", words: "hour", stepMinutes: 1, steps: 60, stepsPerTick: 15, tickStyle: "minute" },
  { name: "24h", words: "24 hours", stepMinutes: 30, steps: 48, stepsPerTick: 12, tickStyle: "minute" },
  { name: "7d", words: "7 days", stepMinutes: 180, steps: 56, stepsPerTick: 8, tickStyle: "weekday" },
  { name: "30d", words: "30 days", stepMinutes: 1440, steps: 30, stepsPerTick: 7, tickStyle: "day" },
] as const satisfies Range[];

const sum = (counts: number[]) => counts.reduce((total, count) => total + count, 0);

/** Milliseconds on the browser's wall clock, whose round numbers are where steps and ticks should fall. */
const onWallClock = (time: number) => time - new Date(time).getTimezoneOffset() * MINUTE_MS;

function readForecast(queue: string, { stepMinutes, steps }: Range, signal: AbortSignal): Promise<Forecast> {
  const from = new Date(now.peek() - (onWallClock(now.peek()) % (stepMinutes * MINUTE_MS))).toISOString();
  return read(pathOf("queues", queue, "forecast"), { from, step: `${stepMinutes}m`, steps }, signal);
}

/** The shortest range that holds most of the messages. */
async function readFitting(queue: string, signal: AbortSignal) {
  const ask = async (range: Range) => ({ range, forecast: await readForecast(queue, range, signal) });
  const day = await ask(RANGES[1]);
  const { due, later } = day.forecast;
  if (later > sum(due)) {
    const week = await ask(RANGES[2]);
    return week.forecast.later > sum(week.forecast.due) ? ask(RANGES[3]) : week;
  }
  return sum(due.slice(0, 2)) > 4 * (sum(due.slice(2)) + later) ? ask(RANGES[0]) : day;
}

export function DueChart({ queue }: { queue: string }) {
  const chosen = RANGES.find((range) => range.name === route.value.params.range);
  // A range that was fitted stays, so that the chart does not change its scale while it is read.
  const fitted = useRef<Range>(null);
  const live = useLive(`${queue} ${chosen?.name}`, async (signal) => {
    const range = chosen ?? fitted.current;
    const shown = range
      ? { range, forecast: await readForecast(queue, range, signal) }
      : await readFitting(queue, signal);
    fitted.current = shown.range;
    return shown;
  });
  const tabs = RANGES.map(({ name }) => ({
    name,
    href: refined({ range: name }),
    isCurrent: name === (chosen ?? live.data?.range)?.name,
  }));
  return (
    <Card title="Falling due" aside={<Tabs name="Range" look="segments" tabs={tabs} />}>
      <Loaded live={live}>{(shown) => <Bars {...shown} />}</Loaded>
    </Card>
  );
}

/** The bars are one stop for Tab, and the arrow keys move between them. */
function moveFocus(event: KeyboardEvent) {
  const bars = [...(event.currentTarget as Element).querySelectorAll("a")];
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by) bars[bars.indexOf(event.target as HTMLAnchorElement) + by]?.focus();
}

function Bars({ range, forecast: { from, due, later, sampled } }: { range: Range; forecast: Forecast }) {
  const stepMs = range.stepMinutes * MINUTE_MS;
  const startOf = (index: number) => Date.parse(from) + index * stepMs;
  const [top, about] = [ceiling(Math.max(...due)), sampled ? "About " : ""];
  const firstStep = Math.round(onWallClock(startOf(0)) / stepMs);
  const ticks = due.flatMap((_, index): [number, string][] =>
    (firstStep + index) % range.stepsPerTick ? [] : [[index / due.length, localTime(startOf(index), range.tickStyle)]],
  );

  const bar = (count: number, index: number) => {
    if (count === 0) return <span key={index} />;
    const [start, end] = [startOf(index), startOf(index + 1)];
    const bounds = { due_from: new Date(start).toISOString(), due_before: new Date(end).toISOString() };
    const when =
      range.stepMinutes === 1440
        ? localTime(start + stepMs / 2, "day")
        : `${localTime(start, "dayAndMinute")}–${localTime(end, "minute")}`;
    return (
      <a
        key={index}
        href={refined({ status: "scheduled", ...bounds })}
        aria-label={`${about}${counted(count, "message")} due ${when}`}
        aria-current={bounds.due_from === route.value.params.due_from}
        tabIndex={index === due.findIndex(Boolean) ? 0 : -1}
      >
        <i style={{ height: `${(100 * count) / top}%` }} />
        <span class={index < due.length / 2 ? "tip" : "tip leftward"}>
          <strong>{about + counted(count, "message")}</strong>
          {when}
        </span>
      </a>
    );
  };

  return (
    <>
      <Plot top={top} ticks={ticks}>
        <div class="bars" onKeyDown={moveFocus}>
          {due.map(bar)}
        </div>
        {sum(due) === 0 && <p class="overlay">Nothing falls due in the next {range.words}.</p>}
      </Plot>
      <p class="caption">
        <span>
          {about}
          <strong>{number(sum(due))}</strong> in the next {range.words}
          {later > 0 && `, ${number(later)} later`}
        </span>
        {sampled && <span>Estimated from a sample of {number(sampled)}</span>}
      </p>
    </>
  );
}
