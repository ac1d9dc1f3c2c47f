// The key, whose it is, and the store's time.

import { signal } from "@preact/signals";
import type { Whoami } from "../api/types.ts";

const STORED_AS = "erelong.key";

export const apiKey = signal(sessionStorage.getItem(STORED_AS) ?? localStorage.getItem(STORED_AS));
export const signOutReason = signal<string>();
export const me = signal<Whoami>();
/** Only the store's clock decides what is due, so every "in 5m" counts from it and not from the browser's. */
export const now = signal(Date.now());

export function signIn(key: string, outlastsTab: boolean) {
  (outlastsTab ? localStorage : sessionStorage).setItem(STORED_AS, key);
  apiKey.value = key;
}

export function signOut(reason?: string) {
  sessionStorage.removeItem(STORED_AS);
  localStorage.removeItem(STORED_AS);
  signOutReason.value = reason;
  me.value = undefined;
  apiKey.value = null;
}

/** Whether some grant passes `test`. The server decides; this only lets a page explain a refusal beforehand. */
function holds(test: (grant: string) => boolean): boolean {
  return me.value?.grants.some((grant) => grant === "admin" || test(grant)) ?? true;
}

/** Whether the key covers a grant such as `edit:mail`. */
export function may(needed: string): boolean {
  return holds((grant) => (grant.endsWith("*") ? needed.startsWith(grant.slice(0, -1)) : grant === needed));
}

/** Whether the key has a grant of any of these actions, on anything. */
export function mayAny(...actions: string[]): boolean {
  return holds((grant) => actions.some((action) => grant.startsWith(`${action}:`)));
}
