-- Reading pages and chunks, for erelong.send and erelong.messages. These follow the codecs in Rust.

create function erelong.micros(instant timestamptz) returns bigint language sql stable strict
return extract(epoch from instant) * 1000000;

-- In two parts, since a float cannot hold every microsecond.
create function erelong.instant(micros bigint) returns timestamptz language sql stable strict
return to_timestamp(micros / 1000000) + micros % 1000000 * interval '1 microsecond';

create function erelong.message_id(queue integer, seq bigint) returns text language sql immutable
return to_hex(queue) || '-' || lpad(to_hex(seq), greatest(8, length(to_hex(seq))), '0');

create function erelong.take_unsigned(bytes bytea, inout place integer, out value bigint)
language plpgsql immutable as $$
declare
    shift integer := 0;
begin
    value := 0;
    loop
        value := value | ((get_byte(bytes, place) & 127)::bigint << shift);
        place := place + 1;
        exit when get_byte(bytes, place - 1) < 128;
        shift := shift + 7;
    end loop;
end $$;

create function erelong.take_signed(bytes bytea, inout place integer, out value bigint)
language plpgsql immutable as $$
declare
    taken record := erelong.take_unsigned(bytes, place);
begin
    place := taken.place;
    value := (taken.value >> 1) # -(taken.value & 1);
end $$;

create function erelong.take_optional(bytes bytea, inout place integer, out value bigint)
language plpgsql immutable as $$
declare
    taken record;
begin
    place := place + 1;
    if get_byte(bytes, place - 1) = 1 then
        taken := erelong.take_signed(bytes, place);
        place := taken.place;
        value := taken.value;
    end if;
end $$;

-- Text cannot hold a NUL, so that shows as U+FFFD.
create function erelong.text_of(bytes bytea) returns text language plpgsql immutable strict as $$
begin
    while position(E'\\x00'::bytea in bytes) > 0 loop
        bytes := overlay(bytes placing E'\\xefbfbd'::bytea from position(E'\\x00'::bytea in bytes) for 1);
    end loop;
    return convert_from(bytes, 'UTF8');
end $$;

-- Null if PostgreSQL cannot look into it: it is nested too deeply, or has an escape that text cannot hold.
create function erelong.json_of(bytes bytea) returns json language plpgsql stable strict as $$
begin
    -- The cast alone does not read escapes.
    perform convert_from(bytes, 'UTF8')::json -> '' where position(E'\\x5c75'::bytea in bytes) > 0;
    return convert_from(bytes, 'UTF8')::json;
exception when statement_too_complex or data_exception then
    return null;
end $$;

-- Each message of a page, with its status as stored and as of `now`, and where in which chunk its body is.
create function erelong.states(page bytea, now bigint, max_attempts bigint)
returns table (
    slot integer, stored_status text, status text, created_at bigint, visible_after bigint, expires_at bigint,
    leased_until bigint, finished_at bigint, attempts bigint, holder bytea, error text, has_error_text boolean,
    chunk_slot integer, entry integer
) language plpgsql immutable rows 64 as $$
declare
    place integer := 16;
    run_end integer;
    is_present boolean;
    is_moved boolean;
    is_superseded boolean;
    taken record;
begin
    slot := 0;
    created_at := 0;
    while slot < 64 loop
        run_end := slot + get_byte(page, place);
        is_present := get_byte(page, place + 1) = 1;
        place := place + 2;
        if is_present then
            taken := erelong.take_signed(page, place);
            created_at := created_at + taken.value;
            stored_status := ('{scheduled,ready,leased,completed,dead,cancelled,ready}'::text[])[get_byte(page, taken.place) + 1];
            place := taken.place + 1;
            leased_until := null;
            finished_at := null;
            if stored_status = 'leased' then
                taken := erelong.take_signed(page, place);
                leased_until := created_at + taken.value;
                place := (erelong.take_unsigned(page, taken.place)).place;
            elsif stored_status in ('completed', 'dead', 'cancelled') then
                taken := erelong.take_signed(page, place);
                finished_at := created_at + taken.value;
                place := taken.place;
            end if;
            is_moved := get_byte(page, place) = 2;
            taken := erelong.take_optional(page, place + is_moved::integer);
            visible_after := created_at + taken.value;
            if is_moved then
                -- Past the time that was asked for.
                taken := erelong.take_optional(page, taken.place);
            end if;
            taken := erelong.take_unsigned(page, taken.place);
            attempts := taken.value;
            holder := case when get_byte(page, taken.place) = 1 then substr(page, taken.place + 2, 8) end;
            -- Past the holder and the weight.
            place := taken.place + 2 + coalesce(length(holder), 0);
            error := ('{null,lease expired,null,expired}'::text[])[get_byte(page, place) + 1];
            has_error_text := get_byte(page, place) = 2;
            place := place + 1 + has_error_text::integer;
            is_superseded := get_byte(page, place) = 2;
            taken := erelong.take_optional(page, place + 1);
            expires_at := created_at + taken.value;
            -- Past the turn and the id of its group.
            place := taken.place + 1 + 13 * get_byte(page, taken.place);

            status := case
                when finished_at is not null or leased_until > now then stored_status
                when stored_status = 'leased' and is_superseded then 'cancelled'
                when stored_status = 'leased' and attempts >= max_attempts or expires_at <= now then 'dead'
                when visible_after > now then 'scheduled'
                else 'ready'
            end;
        end if;
        while slot < run_end loop
            if get_bit(page, slot) = 1 then
                chunk_slot := slot;
                entry := 0;
            end if;
            if is_present then
                return next;
            end if;
            entry := entry + get_bit(page, 64 + slot);
            slot := slot + 1;
        end loop;
    end loop;
end $$;

create function erelong.take_text(bytes bytea, inout place integer, out value text) language plpgsql immutable as $$
declare
    length integer := get_byte(bytes, place) + (get_byte(bytes, place + 1) << 8);
begin
    value := erelong.text_of(substr(bytes, place + 3, length));
    place := place + 2 + length;
end $$;

create function erelong.body(
    chunk bytea, entry integer, out key text, out group_name text, out headers jsonb, out is_json boolean,
    out payload bytea
) language plpgsql immutable strict as $$
declare
    place integer;
    entry_end integer := 0;
    flags integer;
    name record;
    taken record;
begin
    for _ in 0..entry loop
        place := entry_end;
        entry_end := place + 4 + get_byte(chunk, place) + (get_byte(chunk, place + 1) << 8)
            + (get_byte(chunk, place + 2) << 16);
    end loop;
    flags := get_byte(chunk, place + 4);
    place := place + 5;
    is_json := flags & 1 > 0;
    headers := '{}';
    if flags & 2 > 0 then
        taken := erelong.take_text(chunk, place);
        key := taken.value;
        place := taken.place;
    end if;
    if flags & 8 > 0 then
        taken := erelong.take_text(chunk, place);
        group_name := taken.value;
        place := taken.place;
    end if;
    if flags & 4 > 0 then
        place := place + 1;
        for _ in 1..get_byte(chunk, place - 1) loop
            name := erelong.take_text(chunk, place);
            taken := erelong.take_text(chunk, name.place);
            headers := headers || jsonb_build_object(name.value, taken.value);
            place := taken.place;
        end loop;
    end if;
    payload := substr(chunk, place + 1, entry_end - place);
end $$;
