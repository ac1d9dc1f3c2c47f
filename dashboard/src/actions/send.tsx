// Sending one message.

import { Send } from "lucide-preact";
import type { Write } from "../api/client.ts";
import { messageLink, pathOf } from "../state/route.ts";
import { may, mayAny } from "../state/session.ts";
import { Action, Dialog, missing } from "./dialog.tsx";
import { Field, given, VERBATIM, when, WhenField } from "./fields.tsx";

interface Sent {
  messages: [{ id: string; outcome: "created" | "duplicate" }];
}

export function SendAction({ queue }: { queue?: string }) {
  const lacksAny = mayAny("send") ? undefined : "send:*";
  return (
    <Action
      icon={Send}
      look="primary"
      lacks={queue ? missing(`send:${queue}`) : lacksAny}
      does={<SendDialog queue={queue} />}
    >
      Send message
    </Action>
  );
}

function headersIn(text: string): Record<string, string> {
  const headers = new Map<string, string>();
  for (const line of text.split(/\r?\n/).filter((line) => line.trim())) {
    const [, name, value = ""] = /^\s*([^:]*[^:\s])\s*:\s*(.*)$/s.exec(line) ?? [];
    if (!name) throw new Error(`the header "${line}" needs a name and a colon; write it as name: value`);
    if (headers.has(name)) throw new Error(`the header "${name}" is given twice; keep one`);
    headers.set(name, value);
  }
  return Object.fromEntries(headers);
}

function sending(queue: string, form: FormData): Write {
  const payload = given(form, "payload") ?? "";
  try {
    JSON.parse(payload);
  } catch (error) {
    throw new Error(`the payload is not JSON; put plain text in double quotes (${(error as Error).message})`, {
      cause: error,
    });
  }
  const headers = headersIn(given(form, "headers") ?? "");
  const rest = JSON.stringify({ headers, key: given(form, "key"), group: given(form, "group"), ...when(form) });
  // The payload goes in as it was typed, so that its numbers keep their digits.
  const body = `{"messages":[{"payload":${payload},${rest.slice(1)}]}`;
  return { method: "POST", path: pathOf("queues", queue, "messages"), body };
}

function SendDialog({ queue }: { queue?: string }) {
  let target = "";
  const request = (form: FormData) => sending((target = queue ?? given(form, "queue") ?? ""), form);
  const report = ({ messages: [{ id, outcome }] }: Sent) => {
    const name = may(`read:${target}`) ? <a href={messageLink(target, id)}>{id}</a> : id;
    return outcome === "duplicate" ? (
      <>Not sent again: {name} has that key and payload.</>
    ) : (
      <>
        Sent {name} to {target}.
      </>
    );
  };
  return (
    <Dialog title={queue ? `Send to ${queue}` : "Send a message"} verb="Send" request={request} report={report}>
      {!queue && (
        <Field name="Queue" hint="created if it is new">
          <input name="queue" required {...VERBATIM} />
        </Field>
      )}
      <Field name="Payload" hint="any JSON">
        <textarea name="payload" rows={6} required placeholder={'{"to": "a@example.org"}'} {...VERBATIM} />
      </Field>
      <WhenField choices={["now", "after", "at"]} />
      <div class="pair">
        <Field name="Key" hint="optional">
          <input name="key" {...VERBATIM} />
        </Field>
        <Field name="Group" hint="optional">
          <input name="group" {...VERBATIM} />
        </Field>
      </div>
      <Field name="Headers" hint="optional, one a line">
        <textarea name="headers" rows={2} placeholder="tenant: 7" {...VERBATIM} />
      </Field>
    </Dialog>
  );
}
