-- Every message, for people and reports. It decodes what it reads, so give a queue where you can.
create view erelong.messages as
with moment as materialized (
    select coalesce(s.manual_time, erelong.micros(statement_timestamp())) as now from erelong.store s
), stored as not materialized (
    select q.id, q.name, p.page * 64 + s.slot as seq, s.status, s.created_at, s.visible_after, s.expires_at,
        case when s.status = 'leased' then s.leased_until end as leased_until, s.finished_at, s.attempts,
        case when s.has_error_text then (
            select erelong.text_of(e.error) from erelong.errors e where e.queue = q.id and e.seq = p.page * 64 + s.slot
        ) else s.error end as last_error,
        b.key, b.group_name, b.headers, b.is_json, b.payload
    from erelong.queues q
    join erelong.pages p on p.queue = q.id
    cross join lateral erelong.states(p.states, (select now from moment), q.max_attempts) s
    cross join lateral erelong.body(
        (select c.entries from erelong.chunks c where c.queue = q.id and c.seq = p.page * 64 + s.chunk_slot), s.entry
    ) b
    where not q.deleted
), arrived as not materialized (
    select a.queue, a.name, a.seq,
        case
            when a.expires_at <= (select now from moment) then 'dead'
            when a.visible_after > (select now from moment) then 'scheduled'
            else 'ready'
        end,
        a.called_at, a.visible_after, a.expires_at, null::bigint, null::bigint, 0, null::text, a.key, a.group_name,
        regexp_replace(coalesce(a.headers, '{}'), E'(?<!\\\\)((?:\\\\\\\\)*)\\\\u0000', E'\\1\\\\ufffd', 'g')::jsonb,
        a.is_json, a.payload
    from erelong.arrivals a
    where a.kind in ('create', 'supersede')
)
select erelong.message_id(m.id, m.seq) as id, m.name as queue, m.status,
    case when m.is_json then erelong.json_of(m.payload) end as payload,
    case when not m.is_json or erelong.json_of(m.payload) is null then m.payload end as payload_bytes,
    m.headers, m.key, m.group_name, erelong.instant(m.created_at) as created_at,
    erelong.instant(m.visible_after) as visible_after, erelong.instant(m.expires_at) as expires_at,
    erelong.instant(m.leased_until) as leased_until, erelong.instant(m.finished_at) as finished_at, m.attempts,
    m.last_error
from (select * from stored union all select * from arrived) m;
