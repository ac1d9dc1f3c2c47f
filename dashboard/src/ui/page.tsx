// The heading of a page.

import { ChevronRight } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import type { Parent } from "./basics.tsx";

interface Props extends Parent {
  title: string;
  /** The name and link of each page above this one. */
  trail?: [string, string][];
  beside?: ComponentChildren;
  summary?: ComponentChildren;
}

/** Its children are the page's actions. */
export function PageHead({ title, trail, beside, summary, children }: Props) {
  useEffect(() => {
    document.title = `${title} · Erelong`;
  }, [title]);
  return (
    <header class="page-head">
      {trail && (
        <nav aria-label="Breadcrumb">
          {trail.map(([name, href]) => (
            <span key={href}>
              <a href={href}>{name}</a>
              <ChevronRight />
            </span>
          ))}
        </nav>
      )}
      <div>
        <div class="title">
          <h1>{title}</h1>
          {beside}
        </div>
        {summary && <p class="quiet">{summary}</p>}
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}
