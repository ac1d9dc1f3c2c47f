// Payloads, states and headers. All of it is users' text, and is only ever put in text nodes.

import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { indented } from "../api/json.ts";
import type { Content, JsonText } from "../api/types.ts";
import { Card, CopyButton, Facts } from "./basics.tsx";
import { counted } from "./format.ts";

/** More pieces than this are not coloured, since each colour costs an element. */
const COLOURED_MAX = 10_000;
const PREVIEW_CHARS = 200;

function byteCount(base64: string): number {
  return Math.floor((base64.replaceAll("=", "").length * 3) / 4);
}

export function Preview({ payload, payload_base64 = "" }: Content) {
  if (payload === undefined) return <span class="quiet">{counted(byteCount(payload_base64), "byte")}, not JSON</span>;
  return <code class="preview">{payload.slice(0, PREVIEW_CHARS)}</code>;
}

export function Block({ children }: { children: ComponentChildren }) {
  // It scrolls, so the keyboard must be able to reach it.
  return (
    <pre class="block" tabIndex={0}>
      {children}
    </pre>
  );
}

export function JsonCard({ title, json }: { title: string; json: JsonText }) {
  const [isRaw, setRaw] = useState(false);
  const pretty = useMemo(() => {
    const pieces = indented(json);
    if (pieces.length > COLOURED_MAX) return pieces.map((piece) => piece.text).join("");
    return pieces.map(({ text, kind }) => (kind ? <span class={`json-${kind}`}>{text}</span> : text));
  }, [json]);
  const tools = (
    <div class="tools">
      <span class="quiet">{counted(new Blob([json]).size, "byte")}</span>
      <button type="button" class="button plain" aria-pressed={isRaw} onClick={() => setRaw(!isRaw)}>
        As sent
      </button>
      <CopyButton text={json} what={title.toLowerCase()} />
    </div>
  );
  return (
    <Card title={title} aside={tools}>
      <Block>{isRaw ? json : pretty}</Block>
    </Card>
  );
}

export function ContentCards({ content, title = "Payload" }: { content: Content; title?: string }) {
  const { payload, payload_base64 = "", headers = {} } = content;
  const tools = (
    <div class="tools">
      <span class="quiet">{counted(byteCount(payload_base64), "byte")}, in base64</span>
      <CopyButton text={payload_base64} what="base64" />
    </div>
  );
  return (
    <>
      {payload === undefined ? (
        <Card title={title} aside={tools}>
          <Block>{payload_base64}</Block>
        </Card>
      ) : (
        <JsonCard title={title} json={payload} />
      )}
      {Object.keys(headers).length > 0 && (
        <Card title="Headers">
          <div class="headers">
            <Facts facts={Object.entries(headers)} />
          </div>
        </Card>
      )}
    </>
  );
}
