// What can be done to one message.

import { Ban, CalendarClock, Play, RotateCcw } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { type Write, write } from "../api/client.ts";
import { reload } from "../api/live.ts";
import type { Message } from "../api/types.ts";
import { pathOf } from "../state/route.ts";
import { localTime, sentence } from "../ui/format.ts";
import { toast } from "../ui/toast.tsx";
import { Action, Dialog, missing } from "./dialog.tsx";
import { when, WhenField } from "./fields.tsx";
import { redriven, redriving } from "./redrive.tsx";

async function perform<T>(request: Write, report: (reply: T) => ComponentChildren) {
  try {
    toast(report(await write<T>(request)));
  } catch (error) {
    toast(sentence(error as Error), { isError: true });
  }
  reload();
}

export function MessageActions({ message: { queue, id, status } }: { message: Message }) {
  const path = pathOf("queues", queue, "messages", id);
  const [isPending, isLeased] = [status === "scheduled" || status === "ready", status === "leased"];
  const lacksEdit = missing(`edit:${queue}`);

  const runNow = () => perform({ method: "PATCH", path, body: { after: "0s" } }, () => `${id} is due now.`);
  const redrive = () => perform(redriving(queue, { ids: [id] }), redriven);
  const reschedule = (
    <Dialog<Message>
      title={`Reschedule ${id}`}
      verb="Reschedule"
      request={(form) => ({ method: "PATCH", path, body: when(form) })}
      report={({ visible_after, created_at }) => `${id} is due ${localTime(visible_after ?? created_at)}.`}
    >
      <WhenField choices={["after", "at"]} />
    </Dialog>
  );
  const cancel = (
    <Dialog
      title={`Cancel ${id}?`}
      verb="Cancel message"
      isDangerous
      request={() => ({ method: "DELETE", path: isLeased ? `${path}?force=true` : path })}
      report={() => `Cancelled ${id}.`}
    >
      <p>
        {isLeased
          ? "A worker holds this message and may still be running it. It will not be able to complete it, and there will be no retry."
          : "It will never be delivered, and its key becomes free."}{" "}
        This cannot be undone.
      </p>
    </Dialog>
  );

  return (
    <>
      {(isPending || isLeased) && (
        <Action icon={Ban} look="danger" lacks={lacksEdit} does={cancel}>
          Cancel
        </Action>
      )}
      {isPending && (
        <Action icon={CalendarClock} lacks={lacksEdit} does={reschedule}>
          Reschedule
        </Action>
      )}
      {status === "scheduled" && (
        <Action icon={Play} look="primary" lacks={lacksEdit} does={runNow}>
          Run now
        </Action>
      )}
      {status === "dead" && (
        <Action icon={RotateCcw} look="primary" lacks={missing(`manage:${queue}`)} does={redrive}>
          Redrive
        </Action>
      )}
    </>
  );
}
