// What stands in for data that is empty, on its way or refused.

import { CloudOff, Lock, type LucideIcon, SearchX, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { ApiError, isPassing } from "../api/client.ts";
import { type Live, reload } from "../api/live.ts";
import { me } from "../state/session.ts";
import type { Parent } from "./basics.tsx";
import { sentence } from "./format.ts";

export function Empty({ icon: Icon, title, children }: Parent & { icon: LucideIcon; title: string }) {
  return (
    <div class="empty">
      <Icon />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Lacking({ grant, to }: { grant: string; to: string }) {
  return (
    <Empty icon={Lock} title={`This key cannot ${to}`}>
      <p>
        Ask an admin to give <strong>{me.value?.name}</strong> a grant such as <code>{grant}</code>.
      </p>
    </Empty>
  );
}

const FAILURES: Record<number, [LucideIcon, string]> = {
  0: [CloudOff, "Cannot reach the server"],
  400: [TriangleAlert, "The server refused this request"],
  403: [Lock, "This key cannot see that"],
  404: [SearchX, "Not found"],
};

export function Failure({ error }: { error: Error }) {
  const [icon, title] = (error instanceof ApiError && FAILURES[error.status]) || [TriangleAlert, "Could not load this"];
  return (
    <Empty icon={icon} title={title}>
      <p role="alert">{sentence(error)}</p>
      {isPassing(error) && (
        <button type="button" class="button" onClick={reload}>
          Try again
        </button>
      )}
    </Empty>
  );
}

export function Loading() {
  return (
    <div class="loading" role="status" aria-busy="true" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

export function Loaded<T>({ live, children }: { live: Live<T>; children: (data: T) => ComponentChildren }) {
  if (live.data === undefined) return live.error ? <Failure error={live.error} /> : <Loading />;
  return <>{children(live.data)}</>;
}
