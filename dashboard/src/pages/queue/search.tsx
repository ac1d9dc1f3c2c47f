// The search box of a queue, and the filters that it has added.

import { X } from "lucide-preact";
import { useState } from "preact/hooks";
import { type Filters, SEARCH_FIELDS, type SearchField } from "../../api/search.ts";
import { go, type Params, refined } from "../../state/route.ts";
import { label, localTime } from "../../ui/format.ts";
import { SearchBox } from "../../ui/lists.tsx";

const PLACEHOLDERS: Record<SearchField, string> = {
  id: "A message's id",
  key: "The whole key",
  group: "The whole group",
  header: "name:value",
  error: "Text in the last error",
};

export function MessageSearch({ filters }: { filters: Filters }) {
  const [field, setField] = useState<SearchField>(SEARCH_FIELDS.find((name) => name in filters) ?? "key");
  // An id or a key names one message, whatever its status.
  const scope = field === "id" || field === "key" ? { status: undefined } : {};
  const choice = (
    <select
      aria-label="Search by"
      value={field}
      onChange={(event) => setField(event.currentTarget.value as SearchField)}
    >
      {SEARCH_FIELDS.map((name) => (
        <option key={name} value={name}>
          {label(name)}
        </option>
      ))}
    </select>
  );
  const bound = (time?: string) => (time && Date.parse(time) ? localTime(time, "dayAndMinute") : (time ?? "any time"));
  return (
    <>
      <SearchBox
        name="Search messages"
        placeholder={PLACEHOLDERS[field]}
        value={filters[field]}
        before={choice}
        onSearch={(text) => go(refined({ ...scope, [field]: field === "id" ? text.trim() : text }))}
      />
      {SEARCH_FIELDS.map(
        (name) => filters[name] && <Chip key={name} name={name} text={filters[name]} without={{ [name]: undefined }} />,
      )}
      {(filters.due_from || filters.due_before) && (
        <Chip
          name="due"
          text={`${bound(filters.due_from)} to ${bound(filters.due_before)}`}
          without={{ due_from: undefined, due_before: undefined }}
        />
      )}
    </>
  );
}

function Chip({ name, text, without }: { name: string; text: string; without: Params }) {
  return (
    <span class="chip">
      <span class="quiet">{label(name)}</span> <bdi>{text}</bdi>
      <a href={refined(without)} aria-label={`Remove the ${name} filter`}>
        <X />
      </a>
    </span>
  );
}
