// The small parts that every page uses.

import { Check, Copy, type LucideIcon, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Instant } from "../api/types.ts";
import { link } from "../state/route.ts";
import { now } from "../state/session.ts";
import { label, localTime, relative } from "./format.ts";

export interface Parent {
  children?: ComponentChildren;
}

/** `tone` names a status, a phase or a trouble, and is also the text unless another is given. */
export function Badge({ tone, children }: Parent & { tone: string }) {
  return (
    <span class="badge" data-tone={tone}>
      {children ?? label(tone)}
    </span>
  );
}

export function Card({ title, aside, children }: Parent & { title?: string; aside?: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <header>
          <h2>{title}</h2>
          {aside}
        </header>
      )}
      {children}
    </section>
  );
}

interface NoticeProps extends Parent {
  tone: string;
  title: string;
  icon?: LucideIcon;
  action?: ComponentChildren;
}

export function Notice({ tone, title, icon: Icon = TriangleAlert, action, children }: NoticeProps) {
  return (
    <div class="notice" data-tone={tone}>
      <Icon />
      <p>
        <strong>{title}</strong> {children}
      </p>
      {action}
    </div>
  );
}

/** Names and values. Those without a value are left out. */
export function Facts({ facts }: { facts: [string, ComponentChildren][] }) {
  return (
    <dl class="facts">
      {facts
        .filter(([, value]) => value !== undefined && value !== null && value !== false)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Relative({ time }: { time: Instant }) {
  return (
    <time dateTime={time} title={localTime(time)}>
      {relative(time, now.value)}
    </time>
  );
}

export function Moment({ time }: { time: Instant }) {
  return (
    <time class="moment" dateTime={time} title={time}>
      <span>{localTime(time)}</span> <span class="quiet">{relative(time, now.value)}</span>
    </time>
  );
}

export function QueueLink({ name }: { name: string }) {
  return <a href={link(["queues", name])}>{name}</a>;
}

export function CopyButton({ text, what }: { text: string; what: string }) {
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setCopied(false), 1500);
    return () => clearTimeout(timer);
  }, [isCopied]);
  // Browsers offer the clipboard only over HTTPS and on loopback.
  if (!isSecureContext) return null;
  const name = isCopied ? "Copied" : `Copy ${what}`;
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(true));
  return (
    <button type="button" class="button plain square" aria-label={name} title={name} onClick={copy}>
      {isCopied ? <Check /> : <Copy />}
    </button>
  );
}
