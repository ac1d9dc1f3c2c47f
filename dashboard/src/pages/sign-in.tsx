// Asking for a key.

import { useEffect, useState } from "preact/hooks";
import { Field, given } from "../actions/fields.tsx";
import { call, hasStatus } from "../api/client.ts";
import { signIn, signOutReason } from "../state/session.ts";
import { sentence } from "../ui/format.ts";

export function SignInPage() {
  const [problem, setProblem] = useState(signOutReason.value);
  useEffect(() => {
    document.title = "Sign in · Erelong";
    document.querySelector("input")?.focus();
  }, []);

  const submit = async (event: SubmitEvent) => {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    const key = given(form, "key")?.trim() ?? "";
    try {
      // A node answers this even without a leader, which is when its dashboard is wanted most.
      await call("cluster", key);
      signIn(key, form.has("stay"));
    } catch (error) {
      const isUnknown = hasStatus(error, 401);
      setProblem(
        isUnknown ? "This server does not know that key. Check that you pasted all of it." : sentence(error as Error),
      );
    }
  };

  return (
    <main class="sign-in">
      <form class="card" method="post" onSubmit={submit}>
        <img src="dashboard/icon.svg" alt="" width={44} height={44} />
        <h1>Sign in to Erelong</h1>
        <Field name="API key">
          <input name="key" type="password" autocomplete="current-password" required />
        </Field>
        <label class="check">
          <input name="stay" type="checkbox" /> Stay signed in on this device
        </label>
        {problem && (
          <p class="error" role="alert">
            {problem}
          </p>
        )}
        <button class="button primary">Sign in</button>
      </form>
      <p class="quiet">
        A new server writes its first key to <code>admin.key</code> in its data directory.
      </p>
    </main>
  );
}
