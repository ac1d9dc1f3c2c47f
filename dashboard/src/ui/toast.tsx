// A short word on what an action came to.

import { signal } from "@preact/signals";
import { CircleAlert, CircleCheck, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";

const SHOWN_MS = 8000;

const latest = signal<{ text: ComponentChildren; isError: boolean }>();

export function toast(text: ComponentChildren, { isError = false } = {}) {
  latest.value = { text, isError };
}

function dismiss() {
  latest.value = undefined;
}

export function Toasts() {
  const shown = latest.value;
  useEffect(() => {
    if (!shown || shown.isError) return;
    const timer = setTimeout(dismiss, SHOWN_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  useEffect(() => dismiss, []);
  return (
    <div class="toasts" role="status">
      {shown && (
        <div class="toast" data-tone={shown.isError ? "dead" : "completed"}>
          {shown.isError ? <CircleAlert /> : <CircleCheck />}
          <p>{shown.text}</p>
          <button type="button" class="button plain square" aria-label="Dismiss" onClick={dismiss}>
            <X />
          </button>
        </div>
      )}
    </div>
  );
}
