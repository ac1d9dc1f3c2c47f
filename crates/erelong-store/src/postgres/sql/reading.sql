-- What servers read. Each row is fetched by a subquery on its key, which leaves the planner no choice.

create function erelong.clock() returns bigint language plpgsql as $$
begin
    return coalesce((select s.manual_time from erelong.store s), erelong.micros(clock_timestamp()));
end $$;

create function erelong.read_store(
    out format_epoch integer, out reader_contract integer, out id text, out access bigint, out is_manual boolean,
    out now bigint
) language plpgsql as $$
begin
    select s.format_epoch, s.reader_contract, s.id, s.access, s.manual_time is not null,
        coalesce(s.manual_time, erelong.micros(clock_timestamp()))
    into strict format_epoch, reader_contract, id, access, is_manual, now from erelong.store s;
end $$;

-- The id that a queue has or will get. It follows from the name, so that a transaction can send to a queue that does
-- not exist without creating it, which would hold up other senders.
create function erelong.queue_id(queue_name text, out id integer, out generation integer) language plpgsql stable as $$
declare
    last erelong.queues;
begin
    select * into last from erelong.queues q where q.name = queue_name order by q.generation desc limit 1;
    id := last.id;
    generation := coalesce(last.generation, 0);
    if last.deleted is not false then
        loop
            generation := generation + 1;
            id := ('x' || encode(sha256(convert_to(queue_name || ' ' || generation, 'UTF8')), 'hex'))::bit(28)::integer;
            exit when not exists (select from erelong.queues q where q.id = queue_id.id);
        end loop;
    end if;
end $$;

create function erelong.read_queues(names text[])
returns table (definition text, version bigint, tally bytea, has_arrivals boolean) language plpgsql as $$
declare
    queue_name text;
    found_queue erelong.queues;
    latest erelong.tallies;
begin
    foreach queue_name in array names loop
        select * into found_queue from erelong.queues q where q.name = queue_name order by q.generation desc limit 1;
        if found_queue.deleted then
            found_queue := null;
        end if;
        select * into latest from erelong.tallies t where t.queue = found_queue.id order by t.version desc limit 1;
        definition := found_queue.definition;
        version := latest.version;
        tally := latest.tally;
        has_arrivals := exists (
            select from erelong.unabsorbed(latest.absorbed, latest.absorbed_under, pg_current_snapshot()) span
            where (
                select true from erelong.arrivals a
                where a.name = queue_name and a.xact between span.low and span.high limit 1
            )
        );
        return next;
    end loop;
end $$;

create function erelong.read_queue(queue_id integer)
returns table (definition text, version bigint, tally bytea) language plpgsql as $$
begin
    return query
    select q.definition, t.version, t.tally
    from erelong.queues q,
        (select * from erelong.tallies t where t.queue = queue_id order by t.version desc limit 1) t
    where q.id = queue_id;
end $$;

create function erelong.list_queues(first text, count bigint) returns setof text language plpgsql as $$
begin
    return query select q.name from erelong.queues q where q.name >= first and not q.deleted order by q.name limit count;
end $$;

create function erelong.read_pages(queues integer[], pages bigint[]) returns setof bytea language plpgsql as $$
begin
    return query
    select (select p.states from erelong.pages p where p.queue = w.queue and p.page = w.page)
    from unnest(queues, pages) w (queue, page);
end $$;

-- The marks from one on, with the pages of those that are due by `until`.
create function erelong.read_marks(
    queue_id integer, mark_kind smallint, first_due bigint, first_page bigint, until bigint, count bigint
) returns table (due bigint, page bigint, states bytea) language plpgsql as $$
begin
    return query
    select m.due, m.page, case when m.due <= until then
        (select p.states from erelong.pages p where p.queue = queue_id and p.page = m.page)
    end
    from erelong.marks m
    where m.queue = queue_id and m.kind = mark_kind and (m.due, m.page) >= (first_due, first_page)
    order by m.due, m.page limit count;
end $$;

create function erelong.read_chunks(queues integer[], seqs bigint[]) returns setof bytea language plpgsql as $$
begin
    return query
    select (select c.entries from erelong.chunks c where c.queue = w.queue and c.seq = w.seq)
    from unnest(queues, seqs) w (queue, seq);
end $$;

create function erelong.read_errors(queues integer[], seqs bigint[]) returns setof bytea language plpgsql as $$
begin
    return query
    select (select e.error from erelong.errors e where e.queue = w.queue and e.seq = w.seq)
    from unnest(queues, seqs) w (queue, seq);
end $$;

-- Each key's holder, and then a zero byte if an arrival with that key is yet to be absorbed.
create function erelong.read_keys(queues integer[], keys text[]) returns setof bytea language plpgsql as $$
begin
    return query
    select (
        select int8send(
            coalesce((select m.seq from erelong.moved_keys m where m.queue = k.queue and m.key = k.key), k.seq)
        ) || coalesce(
            (select E'\\x00'::bytea from erelong.arrivals a where a.queue = w.queue and a.key = w.key limit 1), ''
        )
        from erelong.keys k where k.queue = w.queue and k.key = w.key
    )
    from unnest(queues, keys) w (queue, key);
end $$;

create function erelong.read_records(keys bytea[]) returns setof bytea language plpgsql as $$
begin
    return query select (select r.value from erelong.records r where r.key = w.key) from unnest(keys) w (key);
end $$;

create function erelong.list_records(first bytea, before bytea, count bigint)
returns table (key bytea, value bytea) language plpgsql as $$
begin
    return query
    select r.key, r.value from erelong.records r where r.key >= first and r.key < before order by r.key limit count;
end $$;

create function erelong.first_record(first bytea, before bytea) returns bytea language plpgsql as $$
begin
    return (select r.key from erelong.records r where r.key >= first and r.key < before order by r.key limit 1);
end $$;
