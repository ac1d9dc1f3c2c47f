// Moments in order. Those still ahead are drawn hollow.

import type { Instant } from "../api/types.ts";
import { now } from "../state/session.ts";
import { localTime, relative } from "./format.ts";

export interface Step {
  name: string;
  time: Instant;
  tone?: string;
}

export function Timeline({ steps }: { steps: Step[] }) {
  return (
    <ol class="timeline">
      {steps.map(({ name, time, tone }) => (
        <li key={name} data-tone={tone} class={Date.parse(time) > now.value ? "ahead" : undefined}>
          <strong>{name}</strong> <span>{relative(time, now.value)}</span>
          <time class="quiet" dateTime={time} title={time}>
            {localTime(time)}
          </time>
        </li>
      ))}
    </ol>
  );
}
