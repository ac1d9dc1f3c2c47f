// One message.

import { Hourglass } from "lucide-preact";
import { MessageActions } from "../actions/message.tsx";
import { useRead } from "../api/live.ts";
import type { Instant, Message, Queue } from "../api/types.ts";
import { link, messageLink, pathOf } from "../state/route.ts";
import { Badge, Card, CopyButton, Facts, Notice, QueueLink } from "../ui/basics.tsx";
import { Block, ContentCards } from "../ui/content.tsx";
import { label, number } from "../ui/format.ts";
import { PageHead } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { type Step, Timeline } from "../ui/timeline.tsx";

export function MessagePage({ queue, id }: { queue: string; id: string }) {
  const live = useRead<Message>(pathOf("queues", queue, "messages", id));
  const attemptsMax = useRead<Queue>(pathOf("queues", queue)).data?.settings.max_attempts;
  const trail: [string, string][] = [
    ["Queues", link([])],
    [queue, link(["queues", queue])],
  ];
  return (
    <>
      <PageHead title={id} trail={trail} beside={live.data && <Badge tone={live.data.status} />}>
        {live.data && <MessageActions message={live.data} />}
      </PageHead>
      <Loaded live={live}>{(message) => <Details message={message} attemptsMax={attemptsMax} />}</Loaded>
    </>
  );
}

function stepsOf(message: Message): Step[] {
  const { status, attempts, finished_at } = message;
  const isRetry = attempts > (status === "scheduled" || status === "ready" ? 0 : 1);
  const steps: [string, Instant | undefined, string?][] = [
    ["Created", message.created_at],
    [
      isRetry ? "Retry due" : "Due",
      message.visible_after,
      status === "scheduled" || status === "ready" ? status : undefined,
    ],
    ["Lease ends", message.leased_until, "leased"],
    ["Expires", finished_at ? undefined : message.expires_at],
    [status === "dead" ? "Died" : label(status), finished_at, status],
  ];
  return steps
    .flatMap(([name, time, tone]) => (time ? [{ name, time, tone }] : []))
    .toSorted((one, other) => Date.parse(one.time) - Date.parse(other.time));
}

function Details({ message, attemptsMax }: { message: Message; attemptsMax?: number }) {
  const { queue, key, group, held_by, last_error } = message;
  const [sagaId, scheduleName] = [message.headers?.["saga-id"], message.headers?.["schedule-name"]];
  return (
    <>
      {held_by && (
        <Notice tone="ready" icon={Hourglass} title="Held.">
          Its group runs one message at a time, and is busy with <a href={messageLink(queue, held_by)}>{held_by}</a>.
        </Notice>
      )}
      <div class="detail">
        <div>
          {last_error && (
            <Card title="Last error" aside={<CopyButton text={last_error} what="error" />}>
              <Block>
                <span class="failure">{last_error}</span>
              </Block>
            </Card>
          )}
          <ContentCards content={message} />
        </div>
        <div>
          <Card title="Details">
            <Facts
              facts={[
                ["Queue", <QueueLink name={queue} />],
                ["Attempts", `${number(message.attempts)}${attemptsMax ? ` of ${number(attemptsMax)}` : ""}`],
                ["Key", key && <code>{key}</code>],
                ["Group", group && <a href={link(["queues", queue], { group })}>{group}</a>],
                ["Saga", sagaId && <a href={link(["sagas", sagaId])}>{sagaId}</a>],
                ["Schedule", scheduleName && <a href={link(["schedules", scheduleName])}>{scheduleName}</a>],
              ]}
            />
          </Card>
          <Card title="Timeline">
            <Timeline steps={stepsOf(message)} />
          </Card>
        </div>
      </div>
    </>
  );
}
