// A button that needs a grant, and the dialog in which an action is filled in and confirmed.

import { signal } from "@preact/signals";
import { Lock, type LucideIcon } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Write, write } from "../api/client.ts";
import { reload } from "../api/live.ts";
import { may } from "../state/session.ts";
import type { Parent } from "../ui/basics.tsx";
import { sentence } from "../ui/format.ts";
import { toast } from "../ui/toast.tsx";

/** The open dialog. It lives outside the page, so that a live update cannot take it away. */
export const dialog = signal<VNode>();

interface ActionProps extends Parent {
  icon: LucideIcon;
  /** The grant that the key lacks for this, if any. */
  lacks?: string;
  look?: "primary" | "danger";
  /** The dialog to open, or what to do at once. */
  does: VNode | (() => void);
}

/** The first of `grants` that the key does not hold. */
export function missing(...grants: string[]): string | undefined {
  return grants.find((grant) => !may(grant));
}

/** Without its grant it stays in reach of keyboard and touch, and says what is missing. */
export function Action({ icon: Icon, lacks, look, does, children }: ActionProps) {
  const refusal = lacks && `This key needs a grant such as ${lacks} for that. Ask an admin to add it.`;
  const act = () => {
    if (refusal) toast(refusal, { isError: true });
    else if (typeof does === "function") does();
    else dialog.value = does;
  };
  return (
    <button type="button" class={`button ${lacks ? "locked" : (look ?? "")}`} title={refusal} onClick={act}>
      {lacks ? <Lock /> : <Icon />} {children}
    </button>
  );
}

interface DialogProps<T> extends Parent {
  title: string;
  verb: string;
  isDangerous?: boolean;
  isReady?: boolean;
  /** The write that the form stands for. What it throws is shown in the dialog. */
  request: (form: FormData) => Write;
  /** What to tell the user afterwards. */
  report: (reply: T) => ComponentChildren;
}

export function Dialog<T>({ title, verb, isDangerous, isReady = true, request, report, children }: DialogProps<T>) {
  const element = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  // One key for each dialog, so that submitting again after a lost reply has no second effect.
  const [idempotencyKey] = useState(() => crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState<Error>();
  useLayoutEffect(() => element.current?.showModal(), []);

  const close = () => element.current?.close();
  const submit = async (event: SubmitEvent) => {
    event.preventDefault();
    if (isBusy) return;
    setBusy(true);
    try {
      toast(report(await write<T>(request(new FormData(event.target as HTMLFormElement)), idempotencyKey)));
      close();
    } catch (error) {
      setError(error as Error);
    }
    setBusy(false);
    reload();
  };

  return (
    <dialog ref={element} aria-labelledby={titleId} onClose={() => (dialog.value = undefined)}>
      <form onSubmit={submit}>
        <h2 id={titleId}>{title}</h2>
        {children}
        {error && (
          <p class="error" role="alert">
            {sentence(error)}
          </p>
        )}
        <footer>
          <button type="button" class="button" onClick={close}>
            Close
          </button>
          <button class={`button primary ${isDangerous ? "danger" : ""}`} disabled={!isReady} aria-busy={isBusy}>
            {verb}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
