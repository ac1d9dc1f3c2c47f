// Tables, and what filters and pages them.

import { ChevronRight, ChevronsLeft, Search } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { go, refined, route } from "../state/route.ts";
import type { Parent } from "./basics.tsx";
import { brief } from "./format.ts";

export const PAGE_SIZE = 25;

/** A row that opens `href` wherever it is clicked. It should also hold a link there, for the keyboard. */
export function Row({ href, children }: Parent & { href: string }) {
  const open = (event: MouseEvent) => {
    if (!(event.target as Element).closest("a, button") && getSelection()?.isCollapsed) go(href);
  };
  return (
    <tr class="opens" onClick={open}>
      {children}
    </tr>
  );
}

export interface Tab {
  name: string;
  href: string;
  isCurrent: boolean;
  tone?: string;
  count?: number;
}

export function Tabs({ name, tabs, look = "tabs" }: { name: string; tabs: Tab[]; look?: "tabs" | "segments" }) {
  return (
    <nav class={look} aria-label={name}>
      {tabs.map(({ name, href, isCurrent, tone, count }) => (
        <a key={name} href={href} aria-current={isCurrent} data-tone={count === 0 ? undefined : tone}>
          {name} {count !== undefined && <span class="count">{brief(count)}</span>}
        </a>
      ))}
    </nav>
  );
}

/** The link is about to go, so reading and the keyboard start again from the top of its list. */
function backToTop({ currentTarget }: MouseEvent) {
  const card = (currentTarget as Element).closest<HTMLElement>(".card");
  card?.setAttribute("tabindex", "-1");
  card?.focus({ preventScroll: true });
  card?.scrollIntoView();
}

export function Pager({ next, children }: Parent & { next: string | undefined }) {
  const { cursor } = route.value.params;
  if (!cursor && !next) return null;
  return (
    <nav class="pager" aria-label="Pages">
      <span class="quiet">{children}</span>
      {cursor && (
        <a class="button" href={refined({})} onClick={backToTop}>
          <ChevronsLeft /> First page
        </a>
      )}
      {next && (
        <a class="button" href={refined({ cursor: next })} onClick={backToTop}>
          Next <ChevronRight />
        </a>
      )}
    </nav>
  );
}

interface SearchProps {
  name: string;
  placeholder: string;
  /** What the box holds until the user types. */
  value?: string;
  before?: ComponentChildren;
  onSearch?: (text: string) => void;
  onType?: (text: string) => void;
}

export function SearchBox({ name, placeholder, value = "", before, onSearch, onType }: SearchProps) {
  const [text, setText] = useState(value);
  useLayoutEffect(() => setText(value), [value]);
  const submit = (event: Event) => {
    event.preventDefault();
    if (text) onSearch?.(text);
  };
  return (
    <form class="search" role="search" onSubmit={submit}>
      {before}
      <Search />
      <input
        type="search"
        aria-label={name}
        aria-keyshortcuts="/"
        placeholder={placeholder}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        value={text}
        onInput={({ currentTarget }) => {
          setText(currentTarget.value);
          onType?.(currentTarget.value);
        }}
      />
      <kbd aria-hidden="true">/</kbd>
    </form>
  );
}
