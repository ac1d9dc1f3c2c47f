// The frame that charts share: a scale, grid lines and labels.

import type { Parent } from "../ui/basics.tsx";
import { compact } from "../ui/format.ts";

/** The least round number that is not below `most`, and whose half is a whole number too. */
export function ceiling(most: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  const rounded = [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].map((factor) => Math.round(factor * unit));
  return rounded.find((top) => top >= most && top % 2 === 0) ?? 2;
}

interface Props extends Parent {
  top: number;
  /** Each label, with its place from 0 at the left to 1 at the right. */
  ticks: [number, string][];
}

export function Plot({ top, ticks, children }: Props) {
  return (
    <div class="plot">
      <div class="scale" aria-hidden="true">
        <span>{compact(top)}</span>
        <span>{compact(top / 2)}</span>
        <span>0</span>
      </div>
      <div class="area">{children}</div>
      <div class="ticks" aria-hidden="true">
        {ticks.map(([place, text]) => (
          <span key={place} style={{ left: `${100 * place}%`, translate: `${place % 1 ? -50 : -100 * place}%` }}>
            {text}
          </span>
        ))}
      </div>
    </div>
  );
}
