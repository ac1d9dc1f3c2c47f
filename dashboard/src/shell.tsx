// What surrounds every page once the user has signed in.

import { CalendarClock, CloudOff, Compass, Layers, LogOut, Moon, Server, Sun, Workflow } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { dialog } from "./actions/dialog.tsx";
import { read } from "./api/client.ts";
import { isPaused, outages, useLive } from "./api/live.ts";
import type { Instant, Whoami } from "./api/types.ts";
import { ClusterPage } from "./pages/cluster.tsx";
import { MessagePage } from "./pages/message.tsx";
import { OverviewPage } from "./pages/overview/page.tsx";
import { QueuePage } from "./pages/queue/page.tsx";
import { SagaPage, SagasPage, useHasBlockedSagas } from "./pages/sagas.tsx";
import { SchedulePage, SchedulesPage } from "./pages/schedules.tsx";
import { link, pathOf, route } from "./state/route.ts";
import { me, now, signOut } from "./state/session.ts";
import { otherTheme, switchTheme } from "./state/theme.ts";
import { Notice } from "./ui/basics.tsx";
import { label, sentence } from "./ui/format.ts";
import { PageHead } from "./ui/page.tsx";
import { Empty, Loading } from "./ui/states.tsx";
import { Toasts } from "./ui/toast.tsx";

const SECTIONS = [
  ["queues", Layers],
  ["sagas", Workflow],
  ["schedules", CalendarClock],
  ["cluster", Server],
] as const;

function pageAt([section = "queues", name, part, id, ...rest]: string[]) {
  if (section === "queues" && name && part === "messages" && id && !rest[0])
    return <MessagePage queue={name} id={id} />;
  if (section === "queues" && !part) return name ? <QueuePage name={name} /> : <OverviewPage />;
  if (section === "sagas" && !part) return name ? <SagaPage id={name} /> : <SagasPage />;
  if (section === "schedules" && !part) return name ? <SchedulePage name={name} /> : <SchedulesPage />;
  if (section === "cluster" && !name) return <ClusterPage />;
  return (
    <>
      <PageHead title="No such page" />
      <Empty icon={Compass} title="Nothing is at this address">
        <a class="button" href={link([])}>
          Go to the queues
        </a>
      </Empty>
    </>
  );
}

async function readSession(signal: AbortSignal): Promise<true> {
  const [whoami, clock] = await Promise.all([
    read<Whoami>("whoami", {}, signal),
    read<{ now: Instant }>("clock", {}, signal),
  ]);
  if (JSON.stringify(whoami) !== JSON.stringify(me.peek())) me.value = whoami;
  now.value = Date.parse(clock.now);
  return true;
}

function focusSearchOnSlash(event: KeyboardEvent) {
  const search = document.querySelector<HTMLElement>("input[type=search]");
  if (event.key !== "/" || !search || (event.target as Element).closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  search.focus();
}

export function Shell() {
  const { segments } = route.value;
  const path = pathOf(...segments);
  const session = useLive("session", readSession);
  const [outage] = outages.value;
  const main = useRef<HTMLElement>(null);

  useEffect(() => {
    addEventListener("keydown", focusSearchOnSlash);
    return () => removeEventListener("keydown", focusSearchOnSlash);
  }, []);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    // The link that led here is gone, so the keyboard starts again from the page.
    main.current?.focus({ preventScroll: true });
    return () => void (dialog.value = undefined);
  }, [path]);

  // Pages count from the store's clock, so they wait for it. The cluster's page must open when it cannot be read.
  const isReady = session.data || session.error || path === "cluster";
  return (
    <div class="shell">
      <Sidebar section={segments[0] ?? "queues"} isOffline={Boolean(outage)} />
      <main ref={main} tabIndex={-1}>
        {outage && (
          <div role="alert">
            <Notice tone="dead" icon={CloudOff} title="What you see may be out of date.">
              {sentence(outage)} Trying again.{" "}
              {outage.status === 503 && path !== "cluster" && <a href={link(["cluster"])}>See the cluster</a>}
            </Notice>
          </div>
        )}
        <div class="page" key={path}>
          {isReady ? pageAt(segments) : <Loading />}
        </div>
      </main>
      {dialog.value}
      <Toasts />
    </div>
  );
}

function Sidebar({ section, isOffline }: { section: string; isOffline: boolean }) {
  const hasBlockedSagas = useHasBlockedSagas();
  const liveness = isPaused.value ? "paused" : isOffline ? "offline" : "live";
  const themeAction = `Switch to the ${otherTheme.value} theme`;
  return (
    <header class="sidebar">
      <a class="brand" href={link([])}>
        <img src="dashboard/icon.svg" alt="" width={26} height={26} /> Erelong
      </a>
      <nav aria-label="Sections">
        {SECTIONS.map(([name, Icon]) => (
          <a key={name} href={link(name === "queues" ? [] : [name])} aria-current={name === section && "page"}>
            <Icon /> {label(name)}
            {name === "sagas" && hasBlockedSagas && <i class="flag" role="img" aria-label="some are blocked" />}
          </a>
        ))}
      </nav>
      <div class="controls">
        <button
          type="button"
          class="button plain liveness"
          data-tone={liveness}
          title={isPaused.value ? "Resume live updates" : "Pause live updates"}
          onClick={() => (isPaused.value = !isPaused.value)}
        >
          {label(liveness)}
        </button>
        <button
          type="button"
          class="button plain square"
          aria-label={themeAction}
          title={themeAction}
          onClick={switchTheme}
        >
          {otherTheme.value === "dark" ? <Moon /> : <Sun />}
        </button>
      </div>
      <div class="account">
        <span title={me.value?.grants.join("\n")}>
          <small>Signed in as</small> {me.value?.name ?? "…"}
        </span>
        <button
          type="button"
          class="button plain square"
          aria-label="Sign out"
          title="Sign out"
          onClick={() => signOut()}
        >
          <LogOut />
        </button>
      </div>
    </header>
  );
}
