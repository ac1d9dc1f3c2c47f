-- The checks of a send, as the API makes them.

-- The error's detail is the API's code.
create function erelong.refuse(code text, reason text) returns void language plpgsql as $$
begin
    raise using message = reason, detail = code, errcode = case code
        when 'invalid_request' then 'invalid_parameter_value'
        when 'too_large' then 'program_limit_exceeded'
        when 'key_conflict' then 'unique_violation'
        when 'queue_full' then 'configuration_limit_exceeded'
        when 'stale_lease' then 'object_not_in_prerequisite_state'
    end;
end $$;

create function erelong.refuse_stale() returns void language plpgsql as $$
begin
    perform erelong.refuse('stale_lease', 'the token no longer holds its message; roll back, and stop working on it');
end $$;

create function erelong.check_label(field text, label text) returns void language plpgsql strict as $$
declare
    fault text := case
        when octet_length(label) not between 1 and 512 then 'it is empty or too long; use 1 to 512 bytes'
        when label collate "C" ~ E'[\\u0001-\\u001f\\u007f-\\u009f]' then 'it has a control character; remove it'
        when label in ('.', '..') then 'a URL path cannot carry it; choose another'
        when starts_with(label, 'erelong:') then 'those that start with "erelong:" are the engine''s own; choose another'
    end;
begin
    if fault is not null then
        perform erelong.refuse('invalid_request', field || ': ' || fault);
    end if;
end $$;

create function erelong.check_time(field text, micros numeric) returns void language plpgsql strict as $$
begin
    if micros not between -62167219200000000 and 253370764799999999 then
        perform erelong.refuse('invalid_request', field || ': the time is outside the years 0 to 9998; give a nearer one');
    end if;
end $$;

create function erelong.check_headers(headers text) returns void language plpgsql strict as $$
declare
    -- No text can hold a NUL, so another byte is measured in its place.
    object json := replace(headers, E'\\u0000', E'\\u0001');
    sum record;
begin
    if json_typeof(object) <> 'object' then
        perform erelong.refuse('invalid_request', 'headers: give an object whose values are strings');
    end if;
    select count(*) as count, count(distinct h.key) as names, bool_or(h.key = '') as has_empty_name,
        bool_or(json_typeof(h.value) <> 'string') as has_other_type,
        sum(octet_length(h.key) + octet_length(h.value #>> '{}')) as bytes
    into sum from json_each(object) h;
    if sum.has_other_type or sum.names < sum.count then
        perform erelong.refuse('invalid_request', 'headers: give an object whose values are strings, each name once');
    elsif sum.count > 64 then
        perform erelong.refuse('invalid_request', 'headers: more than 64 headers; move some into the payload');
    elsif sum.has_empty_name then
        perform erelong.refuse('invalid_request', 'headers: a header has an empty name; give it one');
    elsif sum.bytes > 16384 then
        perform erelong.refuse('too_large',
            format('headers: %s bytes is over the limit of 16384; move some into the payload', sum.bytes));
    end if;
end $$;

-- Returns the payload as it is kept: JSON without the white space around it.
create function erelong.checked_payload(payload bytea, is_json boolean) returns bytea language plpgsql as $$
begin
    if payload is null or is_json is null then
        perform erelong.refuse('invalid_request', 'payload: it is null; for the JSON value, give ''null''');
    end if;
    if is_json then
        payload := btrim(payload, E' \t\r\n'::bytea);
    end if;
    if octet_length(payload) > 1048576 then
        perform erelong.refuse('too_large', format(
            'payload: %s bytes is over the limit of 1048576; store the data elsewhere and send a reference',
            octet_length(payload)));
    end if;
    if is_json then
        begin
            perform convert_from(payload, 'UTF8')::json;
        exception
            when data_exception then
                perform erelong.refuse('invalid_request', 'payload: it is not valid JSON; quote text, or give bytea for bytes');
            when statement_too_complex then
                perform erelong.refuse('too_large', 'payload: it is nested too deeply for PostgreSQL; flatten it, or send bytes');
        end;
    end if;
    return payload;
end $$;

-- Returns the room that is left after one more message, which is stored with its arrival. So a transaction counts a
-- capped queue once, and again when it has used up the room that it found.
create function erelong.take_room(queue erelong.queues) returns numeric language plpgsql as $$
declare
    own_xact bigint := pg_current_xact_id()::text::bigint;
    room numeric := (
        select a.room_left from erelong.arrivals a
        where a.name = take_room.queue.name and a.xact = own_xact and a.room_left is not null
        order by a.seq desc limit 1
    );
    taken bigint;
    waitlist bytea;
    blocked record;
begin
    if room is null or room < 1 then
        select (select t.pending from erelong.tallies t where t.queue = take_room.queue.id order by t.version desc limit 1)
            + (select count(*) from erelong.arrivals a where a.name = take_room.queue.name and a.kind in ('create', 'supersede')),
            -- The timeouts and occurrences that wait for room come first.
            (select r.value from erelong.records r where r.key = E'\\x14'::bytea || convert_to(take_room.queue.name, 'UTF8'))
        into taken, waitlist;
        if waitlist is not null then
            blocked := erelong.take_signed(waitlist, 0);
            taken := taken + greatest(0, blocked.value + (erelong.take_signed(waitlist, blocked.place)).value);
        end if;
        room := queue.max_pending - taken;
        if room < 1 then
            perform erelong.refuse('queue_full', format(
                'queue %s has %s pending messages, and 1 more would pass its max_pending of %s; wait for workers, or raise it',
                queue.name, taken, queue.max_pending));
        end if;
    end if;
    return room - 1;
end $$;
