-- Sends and completions inside an application's transaction. They add a row to erelong.arrivals, and lock nothing
-- that another message needs.

-- The message that holds a key, as the caller's snapshot shows it.
create function erelong.key_holder(queue_id integer, message_key text, now bigint, max_attempts bigint)
returns table (seq bigint, status text, visible_after bigint, payload bytea) language plpgsql stable as $$
begin
    return query
    select a.target, case when a.expires_at <= now then 'dead' else 'ready' end, a.visible_after, a.payload
    from erelong.arrivals a where a.queue = queue_id and a.key = message_key order by a.seq desc limit 1;
    if not found then
        seq := (
            select coalesce((select m.seq from erelong.moved_keys m where m.queue = k.queue and m.key = k.key), k.seq)
            from erelong.keys k where k.queue = queue_id and k.key = message_key
        );
        return query
        select key_holder.seq, s.status, s.visible_after, (erelong.body(
            (select c.entries from erelong.chunks c where c.queue = queue_id and c.seq = p.page * 64 + s.chunk_slot),
            s.entry
        )).payload
        from erelong.pages p, erelong.states(p.states, now, max_attempts) s
        where p.queue = queue_id and p.page = key_holder.seq / 64 and s.slot = key_holder.seq % 64;
    end if;
end $$;

create function erelong.enqueue(
    queue_name text, payload bytea, is_json boolean, headers text, at_micros numeric, after_micros numeric,
    message_key text, group_name text, on_conflict text, expiry_micros numeric,
    out id text, out outcome text, out visible_after bigint
) language plpgsql as $$
declare
    now bigint := erelong.clock();
    target_queue erelong.queues;
    queue_id integer;
    number bigint;
    kind text := 'create';
    target bigint;
    holder record;
    room_left numeric;
    must_lock boolean := on_conflict = 'replace';
begin
    if (queue_name collate "C" ~ '^[A-Za-z0-9][A-Za-z0-9._-]*$' and length(queue_name) <= 128) is not true then
        perform erelong.refuse('invalid_request',
            'queue: it is not a name; use 1 to 128 letters, digits, ''.'', ''_'' and ''-'', starting with a letter or digit');
    elsif on_conflict in ('error', 'keep', 'replace') is not true then
        perform erelong.refuse('invalid_request', 'on_conflict: give ''error'', ''keep'' or ''replace''');
    elsif on_conflict <> 'error' and message_key is null then
        perform erelong.refuse('invalid_request', 'on_conflict: it needs a `key` to conflict on; add one');
    elsif at_micros is not null and after_micros is not null then
        perform erelong.refuse('invalid_request', '`at` and `after` are both given; keep one');
    elsif after_micros < 0 then
        perform erelong.refuse('invalid_request', 'after: it is negative; give 0 or more, or use `at`');
    end if;
    payload := erelong.checked_payload(payload, is_json);
    perform erelong.check_headers(headers), erelong.check_label('key', message_key),
        erelong.check_label('group_name', group_name), erelong.check_time('at', at_micros),
        erelong.check_time('after', now + after_micros), erelong.check_time('expires_at', expiry_micros),
        pg_advisory_xact_lock_shared(1701995886, hashtext(queue_name) & 1023);
    visible_after := coalesce(at_micros, now + after_micros);
    queue_id := (erelong.queue_id(queue_name)).id;
    if current_setting('transaction_isolation') <> 'read committed' then
        -- This fails if the queue has been deleted since the transaction's snapshot.
        perform from erelong.queues q where q.id = queue_id for key share;
    end if;
    select * into target_queue from erelong.queues q where q.id = queue_id;

    -- The holder may go, or its key be given to another, between any two of these statements.
    for attempt in 1..100 loop
        number := erelong.take_numbers(null);
        exit when message_key is null;
        insert into erelong.keys values (queue_id, message_key, number) on conflict do nothing;
        exit when found;
        if attempt = 100 then
            raise serialization_failure using message = 'the key keeps changing hands; retry the transaction';
        end if;
        if must_lock then
            -- A write, so that a transaction with an older snapshot cannot decide by it.
            update erelong.keys k set seq = k.seq where k.queue = queue_id and k.key = message_key;
            continue when not found;
        end if;
        select * into holder from erelong.key_holder(queue_id, message_key, now, target_queue.max_attempts);
        continue when not found;

        if on_conflict <> 'replace' and holder.status <> 'cancelled' then
            if on_conflict = 'error' and holder.payload <> payload then
                perform erelong.refuse('key_conflict', format(
                    'key: %s belongs to a message with another payload; use another key, or on_conflict "keep" or "replace"',
                    to_json(message_key)));
            end if;
            perform erelong.await_standbys();
            id := erelong.message_id(queue_id, holder.seq);
            outcome := 'duplicate';
            visible_after := holder.visible_after;
            return;
        elsif must_lock then
            -- Under the lock, so that sends of one key are numbered in the order they commit.
            number := erelong.take_numbers(null);
            kind := case when holder.status in ('scheduled', 'ready') then 'replace' else 'supersede' end;
            target := case when kind = 'replace' then holder.seq end;
            exit;
        end if;
        must_lock := true;
    end loop;

    if target_queue.max_pending is not null and kind <> 'replace' then
        room_left := erelong.take_room(target_queue);
    end if;
    insert into erelong.arrivals values (
        queue_name, default, number, kind, queue_id, now, coalesce(target, number), message_key, group_name,
        visible_after, expiry_micros, is_json, headers, payload, room_left
    );
    id := erelong.message_id(queue_id, coalesce(target, number));
    outcome := case when kind = 'replace' then 'replaced' else 'created' end;
end $$;

-- The defaults of `at` and `after` stand for "not given", since a null there is a delay that was miscomputed.
create function erelong.send(
    queue text,
    payload anycompatible,
    after interval default '-100000000 years',
    at timestamptz default '4713-01-01 00:00:00+00 BC',
    key text default null,
    headers jsonb default null,
    group_name text default null,
    on_conflict text default 'error',
    expires_at timestamptz default null
) returns text language plpgsql security definer as $$
declare
    is_json boolean := pg_typeof(payload) <> 'bytea'::regtype;
    bytes bytea;
begin
    -- Casting a type of the caller's own could run the caller's code with this function's rights.
    if pg_typeof(payload) <> all ('{text,varchar,json,jsonb,bytea}'::regtype[]) then
        perform erelong.refuse('invalid_request', 'payload: give json, jsonb or JSON text, or bytea for bytes');
    elsif after is null or at is null then
        perform erelong.refuse('invalid_request',
            case when after is null then 'after' else 'at' end || ': it is null; leave it out to send at once');
    end if;
    after := nullif(after, '-100000000 years');
    at := nullif(at, '4713-01-01 00:00:00+00 BC');
    if isfinite(after) and date_trunc('month', after) <> interval '0' then
        perform erelong.refuse('invalid_request', 'after: months and years differ in length; give days, or use `at`');
    end if;
    if is_json then
        bytes := convert_to(payload::text, 'UTF8');
    else
        bytes := payload::bytea;
    end if;
    return (erelong.enqueue(
        queue, bytes, is_json, nullif(headers, 'null')::text, extract(epoch from at) * 1000000,
        extract(epoch from after) * 1000000, key, group_name, coalesce(on_conflict, 'error'),
        extract(epoch from expires_at) * 1000000
    )).id;
end $$;

-- What the Rust library calls: sends and completions, all or none. A refusal is returned rather than raised, so it
-- leaves the caller's transaction usable.
create function erelong.join_transaction(store_id text, operations text) returns text
language plpgsql security definer as $$
declare
    operation record;
    results json[] := '{}';
    completing text := coalesce(current_setting('erelong.completing', true), '');
    code text;
begin
    if store_id is distinct from (select s.id::text from erelong.store s) then
        perform erelong.refuse('invalid_request', 'the transaction is on another database than the store; use the same');
    end if;
    for operation in
        select * from json_to_recordset(operations::json) as o (
            queue text, payload text, is_json boolean, headers text, at bigint, after bigint, key text, group_name text,
            on_conflict text, expires_at bigint, token text, queue_id integer, seq bigint, holder text
        )
    loop
        if operation.token is null then
            results := results || to_json(erelong.enqueue(
                operation.queue, decode(operation.payload, 'base64'), operation.is_json, operation.headers,
                operation.at, operation.after, operation.key, operation.group_name, operation.on_conflict,
                operation.expires_at
            ));
            continue;
        end if;
        insert into erelong.arrivals (name, seq, kind, queue, called_at, target, token, holder)
        select q.name, erelong.take_numbers(null), 'complete', q.id, erelong.clock(), operation.seq, operation.token,
            decode(operation.holder, 'base64')
        from erelong.queues q where q.id = operation.queue_id and q.name = operation.queue
        on conflict do nothing;
        if not found then
            perform erelong.refuse_stale();
        end if;
        -- The commit locks all these queues in order.
        if position(' ' || operation.queue || ' ' in ' ' || completing) = 0 then
            completing := set_config('erelong.completing', completing || operation.queue || ' ', true);
        end if;
        results := results || 'null'::json;
    end loop;
    return json_build_object('results', results);
exception when invalid_parameter_value or program_limit_exceeded or unique_violation or configuration_limit_exceeded
    or object_not_in_prerequisite_state
then
    get stacked diagnostics code = pg_exception_detail;
    if code not in ('invalid_request', 'too_large', 'key_conflict', 'queue_full', 'stale_lease') then
        raise;
    end if;
    return json_build_object('refusal', json_build_object('index', cardinality(results), 'code', code, 'detail', sqlerrm));
end $$;
