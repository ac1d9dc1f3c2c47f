// Live rates, since the page was opened.

import type { Rate } from "../api/rates.ts";
import type { Totals } from "../api/types.ts";
import { Card } from "../ui/basics.tsx";
import { duration, label, perSecond } from "../ui/format.ts";
import { ceiling, Plot } from "./plot.tsx";

const SERIES = [
  ["sent", "scheduled"],
  ["completed", "completed"],
] as const;
const SPAN_MIN_MS = 20_000;

function spanOf(rates: Rate[]): number {
  return Math.max(SPAN_MIN_MS, (rates.at(-1)?.at ?? 0) - (rates[0]?.at ?? 0));
}

function Line({ rates, name, tone, top }: { rates: Rate[]; name: keyof Totals; tone: string; top: number }) {
  const [end, span] = [rates.at(-1)?.at ?? 0, spanOf(rates)];
  const points = rates.map((rate) => [100 - (100 * (end - rate.at)) / span, 100 - (100 * rate[name]) / top]);
  if (!points[0]) return null;
  return (
    <svg class="line" data-tone={tone} viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
      <polygon points={`${points[0][0]},100 ${points.join(" ")} 100,100`} />
      <polyline points={points.join(" ")} />
    </svg>
  );
}

export function Throughput({ rates }: { rates: Rate[] }) {
  const [latest, span] = [rates.at(-1), spanOf(rates)];
  const top = ceiling(Math.max(0, ...rates.flatMap((rate) => [rate.sent, rate.completed])));
  const legend = (
    <dl class="legend">
      {SERIES.map(([name, tone]) => (
        <div key={name} data-tone={tone}>
          <dt>{label(name)}</dt>
          <dd>{latest ? perSecond(latest[name]) : "–"}</dd>
        </div>
      ))}
    </dl>
  );
  const ticks: [number, string][] = [
    [0, `${duration(span)} ago`],
    [0.5, `${duration(span / 2)} ago`],
    [1, "now"],
  ];
  return (
    <Card title="Throughput" aside={legend}>
      <Plot top={top} ticks={ticks}>
        {SERIES.map(([name, tone]) => (
          <Line key={name} rates={rates} name={name} tone={tone} top={top} />
        ))}
        {rates.length < 2 && <p class="overlay">Measuring…</p>}
      </Plot>
    </Card>
  );
}

/** One series, small enough for a table's cell. */
export function Sparkline({ rates, name }: { rates: Rate[]; name: keyof Totals }) {
  const most = Math.max(0, ...rates.map((rate) => rate[name]));
  return <span class="sparkline">{most > 0 && <Line rates={rates} name={name} tone={name} top={1.1 * most} />}</span>;
}
