// Why a saga's timeout or a schedule's run is held up, and what mends it.

import type { Blocked } from "../api/types.ts";
import { Badge, Notice, QueueLink } from "./basics.tsx";

export function BlockedBadge({ blocked }: { blocked: Blocked }) {
  return <Badge tone="blocked">Blocked: {blocked === "queue_full" ? "queue full" : "no grant"}</Badge>;
}

export function BlockedNotice({ blocked, queue, creator }: { blocked: Blocked; queue: string; creator: string }) {
  return blocked === "queue_full" ? (
    <Notice tone="blocked" title="Blocked by a full queue.">
      The message goes out as soon as <QueueLink name={queue} /> has room. Drain it, or raise its{" "}
      <code>max_pending</code>.
    </Notice>
  ) : (
    <Notice tone="blocked" title="Blocked by a missing grant.">
      Its creator, <strong>{creator}</strong>, was deleted or lost a grant it needs, such as <code>send:{queue}</code>.
      Restore the grant, or write it again with another key.
    </Notice>
  );
}
