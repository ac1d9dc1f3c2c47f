// The parts of a dialog's form.

import { useState } from "preact/hooks";
import type { Parent } from "../ui/basics.tsx";

/** For text that is code, not prose. */
export const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: false } as const;

export function Field({ name, hint, children }: Parent & { name: string; hint?: string }) {
  return (
    <label class="field">
      <span>
        {name} {hint && <small>{hint}</small>}
      </span>
      {children}
    </label>
  );
}

/** What a field holds, unless it is empty. */
export function given(form: FormData, name: string): string | undefined {
  return (form.get(name) as string | null) || undefined;
}

const CHOICES = { now: "Now", after: "After a delay", at: "At a time" };
type Choice = keyof typeof CHOICES;

export function WhenField({ choices }: { choices: [Choice, ...Choice[]] }) {
  const [chosen, choose] = useState(choices[0]);
  return (
    <>
      <fieldset class="field">
        <legend>Due</legend>
        <div class="segments">
          {choices.map((choice) => (
            <label key={choice}>
              <input type="radio" name="when" checked={choice === chosen} onChange={() => choose(choice)} />
              {CHOICES[choice]}
            </label>
          ))}
        </div>
      </fieldset>
      {chosen === "after" && (
        <Field name="Delay" hint="such as 90s, 1h30m or 2 days">
          <input name="after" required autofocus={choices[0] === "after"} {...VERBATIM} />
        </Field>
      )}
      {chosen === "at" && (
        <Field name="Date and time" hint={`in ${new Intl.DateTimeFormat().resolvedOptions().timeZone}`}>
          <input name="at" type="datetime-local" max="9998-12-30T00:00" required />
        </Field>
      )}
    </>
  );
}

/** The `at` or `after` that a {@link WhenField} holds. */
export function when(form: FormData): { at?: string; after?: string } {
  const at = given(form, "at");
  return { at: at && new Date(at).toISOString(), after: given(form, "after") };
}
