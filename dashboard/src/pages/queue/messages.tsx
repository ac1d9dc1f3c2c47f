// A queue's messages, by status.

import { Inbox, Search, SearchX } from "lucide-preact";
import { RedriveAction } from "../../actions/redrive.tsx";
import { useLive } from "../../api/live.ts";
import { filtersIn, search } from "../../api/search.ts";
import { type Message, type MessagePage, type Queue, STATUSES } from "../../api/types.ts";
import { link, messageLink, refined, route } from "../../state/route.ts";
import { may } from "../../state/session.ts";
import { Badge, Card, Relative } from "../../ui/basics.tsx";
import { Preview } from "../../ui/content.tsx";
import { label } from "../../ui/format.ts";
import { PAGE_SIZE, Pager, Row, Tabs } from "../../ui/lists.tsx";
import { Empty, Lacking, Loaded } from "../../ui/states.tsx";
import { MessageSearch } from "./search.tsx";

const WHEN_EMPTY: Record<string, string> = {
  scheduled: "Messages that are sent with a time, or wait for a retry, stay here until they are due.",
  ready: "Nothing is waiting for a worker.",
  leased: "No worker holds a message right now.",
  completed: "Completed messages stay here for as long as the queue keeps finished ones.",
  dead: "Nothing has been given up on.",
  cancelled: "Cancelled messages stay here for as long as the queue keeps finished ones.",
};

export function Messages({ name, queue }: { name: string; queue?: Queue }) {
  const { status, cursor } = route.value.params;
  const filters = filtersIn(route.value.params);
  const [isFiltered, mayRead] = [Object.keys(filters).length > 0, may(`read:${name}`)];
  const wanted = { filters, status, cursor, limit: PAGE_SIZE };
  const live = useLive(mayRead ? JSON.stringify([name, wanted]) : undefined, (signal) => search(name, wanted, signal));

  const tabs = [undefined, ...STATUSES].map((tab) => ({
    name: label(tab ?? "all"),
    href: refined({ status: tab }),
    isCurrent: tab === status,
    tone: tab,
    count: tab && queue?.counts[tab],
  }));
  const list = (page: MessagePage) => {
    if (page.messages.length > 0) return <Table page={page} attemptsMax={queue?.settings.max_attempts} />;
    if (page.next) return <StillSearching next={page.next} />;
    if (isFiltered || cursor) return <NoMatch queue={name} isLaterPage={Boolean(cursor)} />;
    return (
      <Empty icon={Inbox} title={`No ${status ?? ""} messages`}>
        <p>{WHEN_EMPTY[status ?? ""] ?? "What is sent to this queue will show here."}</p>
      </Empty>
    );
  };
  return (
    <Card>
      <Tabs name="Status" tabs={tabs} />
      {mayRead ? (
        <>
          <div class="toolbar">
            <MessageSearch filters={filters} />
            {isFiltered && live.data?.messages.some((message) => message.status === "dead") && (
              <RedriveAction queue={name} filters={filters}>
                Redrive matching
              </RedriveAction>
            )}
          </div>
          <Loaded live={live}>{list}</Loaded>
        </>
      ) : (
        <Lacking grant={`read:${name}`} to="read these messages" />
      )}
    </Card>
  );
}

function StillSearching({ next }: { next: string }) {
  return (
    <Empty icon={Search} title="No match so far">
      <p>This queue is too large to search in one go. Choosing a status leaves less to search.</p>
      <a class="button" href={refined({ cursor: next })}>
        Keep searching
      </a>
    </Empty>
  );
}

function NoMatch({ queue, isLaterPage }: { queue: string; isLaterPage: boolean }) {
  return (
    <Empty icon={SearchX} title={isLaterPage ? "No more messages" : "No message matches"}>
      <p>Ids, keys, groups and headers must match in full.</p>
      <a class="button" href={link(["queues", queue])}>
        Show all messages
      </a>
    </Empty>
  );
}

/** The time that matters most in the message's status. */
function When({ message }: { message: Message }) {
  const { finished_at, leased_until, visible_after = message.created_at } = message;
  const what = message.status === "dead" ? "Died" : finished_at ? "Finished" : leased_until ? "Lease ends" : "Due";
  return (
    <>
      <span class="quiet">{what}</span> <Relative time={finished_at ?? leased_until ?? visible_after} />
    </>
  );
}

function Table({ page, attemptsMax }: { page: MessagePage; attemptsMax?: number }) {
  return (
    <>
      <table class="messages">
        <thead>
          <tr>
            <th>Message</th>
            <th>Status</th>
            <th>Payload</th>
            <th class="figure wide">Attempts</th>
            <th class="figure">When</th>
          </tr>
        </thead>
        <tbody>
          {page.messages.map((message) => (
            <Row key={message.id} href={messageLink(message.queue, message.id)}>
              <th scope="row">
                <a class="mono" href={messageLink(message.queue, message.id)}>
                  {message.id}
                </a>
                {(message.key ?? message.group) && <div class="second">{message.key ?? message.group}</div>}
              </th>
              <td>
                <Badge tone={message.status}>{message.held_by && "Held"}</Badge>
              </td>
              <td class="long">
                <Preview {...message} />
                {message.last_error && <div class="second failure">{message.last_error}</div>}
              </td>
              <td class="figure wide">
                {message.attempts}
                {attemptsMax && <span class="quiet"> / {attemptsMax}</span>}
              </td>
              <td class="figure">
                <When message={message} />
              </td>
            </Row>
          ))}
        </tbody>
      </table>
      <Pager next={page.next}>Oldest first</Pager>
    </>
  );
}
