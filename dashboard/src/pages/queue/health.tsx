// A queue's troubles, in a word or with what to do about them.

import { Clock, Pause } from "lucide-preact";
import { RedriveAction } from "../../actions/redrive.tsx";
import type { QueueHealth } from "../../api/types.ts";
import { link } from "../../state/route.ts";
import { may, now } from "../../state/session.ts";
import { Badge, Notice } from "../../ui/basics.tsx";
import { brief, counted, duration, number } from "../../ui/format.ts";

const NO_FILTERS = {};

function lateness({ ready_since }: QueueHealth): string {
  return duration(ready_since ? now.value - Date.parse(ready_since) : 0);
}

export function HealthBadges({ queue }: { queue: QueueHealth }) {
  const words = { full: "Full", late: `${lateness(queue)} late`, dead: `${brief(queue.counts.dead)} dead` };
  return (
    <>
      {queue.troubles.map((trouble) => (
        <Badge key={trouble} tone={trouble}>
          {words[trouble]}
        </Badge>
      ))}
      {queue.settings.max_leased === 0 && <Badge tone="paused" />}
    </>
  );
}

function whyLate({ settings, counts }: QueueHealth): string {
  if (settings.max_leased === 0) return "The queue is paused.";
  if (counts.held === counts.ready) return "All that are ready wait behind another message of their group.";
  if (counts.leased >= (settings.max_leased ?? Infinity)) return "The queue is at its limit of leases.";
  if (settings.rate) return "Check the workers, and the queue's rate limit.";
  return counts.leased === 0 ? "No worker holds a message: is one running?" : "The workers are not keeping up.";
}

export function HealthNotices({ queue }: { queue: QueueHealth }) {
  const { name, settings, counts, troubles } = queue;
  const redrive = (
    <RedriveAction queue={name} filters={NO_FILTERS}>
      Redrive all
    </RedriveAction>
  );
  return (
    <div class="notices">
      {troubles.includes("full") && (
        <Notice tone="full" title="Full.">
          Sends are refused until fewer than {number(settings.max_pending ?? 0)} messages are pending.
        </Notice>
      )}
      {troubles.includes("late") && (
        <Notice tone="late" icon={Clock} title={`${lateness(queue)} late.`}>
          {whyLate(queue)}
        </Notice>
      )}
      {troubles.includes("dead") && (
        <Notice tone="dead" title={`${counted(counts.dead, "dead message")}.`} action={redrive}>
          Nothing happens to {counts.dead === 1 ? "it" : "them"} until a redrive or a purge.{" "}
          {may(`read:${name}`) && <a href={link(["queues", name], { status: "dead" })}>See why</a>}
        </Notice>
      )}
      {settings.max_leased === 0 && (
        <Notice tone="paused" icon={Pause} title="Paused.">
          Nothing is leased while <code>max_leased</code> is 0.
        </Notice>
      )}
    </div>
  );
}
