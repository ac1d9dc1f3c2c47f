-- What a round writes, all at its end. A null value deletes its row.

create function erelong.write_access(new_access bigint, new_manual_time bigint) returns void language plpgsql as $$
begin
    update erelong.store set access = new_access, manual_time = new_manual_time;
end $$;

-- A commit whose wait for a synchronous standby was cut short is visible, though only here. A repeat of it finds
-- nothing to write, and PostgreSQL makes a commit wait only if it has written.
create function erelong.await_standbys() returns void language plpgsql as $$
begin
    if current_setting('synchronous_standby_names') <> '' then
        perform setval('erelong.heartbeat', 1);
    end if;
end $$;

create function erelong.write_queue(
    queue_id integer, queue_name text, queue_generation integer, is_deleted boolean, new_definition text
) returns void language plpgsql set lock_timeout = '10ms' as $$
declare
    settings json := new_definition::json -> 'settings';
begin
    if queue_generation is not null then
        insert into erelong.queues values (queue_id, queue_name, queue_generation, false);
        insert into erelong.tallies values (queue_id, 0, '', 0);
    end if;
    if is_deleted and (select not q.deleted from erelong.queues q where q.id = queue_id) then
        perform pg_advisory_xact_lock(1701995886, hashtext(queue_name) & 1023);
        if exists (select from erelong.arrivals a where a.name = queue_name) then
            raise lock_not_available using message = 'a message has arrived for the queue';
        end if;
    end if;
    update erelong.queues q
    set deleted = is_deleted, definition = new_definition, max_pending = (settings ->> 'max_pending')::numeric,
        max_attempts = (settings ->> 'max_attempts')::bigint
    where q.id = queue_id;
    if new_definition is null then
        delete from erelong.tallies t where t.queue = queue_id;
        delete from erelong.chores c where c.queue = queue_id;
    end if;
end $$;

create function erelong.write_tallies(
    queues integer[], versions bigint[], tallies bytea[], pendings bigint[], assumeds bigint[]
) returns void language plpgsql as $$
begin
    for i in 1..cardinality(queues) loop
        update erelong.tallies t
        set version = versions[i] + 1, tally = tallies[i], pending = pendings[i], assumed = assumeds[i]
        where t.queue = queues[i] and t.version = versions[i];
        if not found then
            raise serialization_failure using message = 'a queue was changed without its lock';
        end if;
    end loop;
end $$;

create function erelong.write_chores(queues integer[], dues bigint[]) returns void language plpgsql as $$
begin
    for i in 1..cardinality(queues) loop
        delete from erelong.chores c where c.queue = queues[i];
        insert into erelong.chores select queues[i], dues[i] where dues[i] is not null;
    end loop;
end $$;

create function erelong.write_pages(
    queues integer[], pages bigint[], new_states bytea[],
    mark_queues integer[], mark_kinds smallint[], mark_dues bigint[], mark_pages bigint[], marks_are_set boolean[]
) returns void language plpgsql as $$
begin
    if array_position(new_states, null) is not null then
        delete from erelong.pages gone where ctid = any (array(
            select (select p.ctid from erelong.pages p where p.queue = w.queue and p.page = w.page)
            from unnest(queues, pages, new_states) w (queue, page, states) where w.states is null
        ));
    end if;
    insert into erelong.pages
    select * from unnest(queues, pages, new_states) w (queue, page, states) where w.states is not null
    on conflict (queue, page) do update set states = excluded.states;

    if false = any (marks_are_set) then
        delete from erelong.marks where ctid = any (array(
            select (
                select m.ctid from erelong.marks m
                where m.queue = w.queue and m.kind = w.kind and m.due = w.due and m.page = w.page
            )
            from unnest(mark_queues, mark_kinds, mark_dues, mark_pages, marks_are_set) w (queue, kind, due, page, is_set)
            where not w.is_set
        ));
    end if;
    if true = any (marks_are_set) then
        insert into erelong.marks
        select w.queue, w.kind, w.due, w.page
        from unnest(mark_queues, mark_kinds, mark_dues, mark_pages, marks_are_set) w (queue, kind, due, page, is_set)
        where w.is_set;
    end if;
end $$;

create function erelong.delete_chunks(queues integer[], seqs bigint[]) returns void language plpgsql as $$
begin
    delete from erelong.chunks where ctid = any (array(
        select (select c.ctid from erelong.chunks c where c.queue = w.queue and c.seq = w.seq)
        from unnest(queues, seqs) w (queue, seq)
    ));
end $$;

create function erelong.insert_chunks(queues integer[], seqs bigint[], chunks bytea[]) returns void
language plpgsql as $$
begin
    -- In the select list, unnest does not copy the chunks into a store first.
    insert into erelong.chunks select unnest(queues), unnest(seqs), unnest(chunks);
end $$;

create function erelong.write_errors(queues integer[], seqs bigint[], errors bytea[]) returns void
language plpgsql as $$
begin
    delete from erelong.errors where ctid = any (array(
        select (select e.ctid from erelong.errors e where e.queue = w.queue and e.seq = w.seq)
        from unnest(queues, seqs) w (queue, seq)
    ));
    insert into erelong.errors select * from unnest(queues, seqs, errors) w (queue, seq, error) where w.error is not null;
end $$;

-- An application's open transaction may hold one of the keys. The round then fails at once, and goes on without
-- the commands that wrote keys. `are_absorbed` names the keys that arrivals replaced, which move without their rows.
create function erelong.write_keys(queues integer[], keys text[], seqs bigint[], are_absorbed boolean[]) returns void
language plpgsql set lock_timeout = '10ms' as $$
begin
    delete from erelong.keys gone where ctid = any (array(
        select (select k.ctid from erelong.keys k where k.queue = w.queue and k.key = w.key for update)
        from unnest(queues, keys, seqs) w (queue, key, seq) where w.seq is null
    ));
    insert into erelong.keys
    select w.queue, w.key, w.seq from unnest(queues, keys, seqs, are_absorbed) w (queue, key, seq, is_absorbed)
    where w.seq is not null
        and (not w.is_absorbed or (select true from erelong.keys k where k.queue = w.queue and k.key = w.key) is null)
    on conflict (queue, key) do update set seq = excluded.seq;

    delete from erelong.moved_keys gone where ctid = any (array(
        select (select m.ctid from erelong.moved_keys m where m.queue = w.queue and m.key = w.key)
        from unnest(queues, keys) w (queue, key)
    ));
    if true = any (are_absorbed) then
        insert into erelong.moved_keys
        select w.queue, w.key, w.seq from unnest(queues, keys, seqs, are_absorbed) w (queue, key, seq, is_absorbed)
        where w.seq is not null and w.is_absorbed;
    end if;

    if exists (
        select from unnest(queues, keys, seqs, are_absorbed) w (queue, key, seq, is_absorbed)
        where (w.seq is null or not w.is_absorbed)
            and (select true from erelong.arrivals a where a.queue = w.queue and a.key = w.key limit 1)
    ) then
        raise lock_not_available using message = 'a message has arrived with one of the keys';
    end if;
end $$;

-- New receipts are written without a lock, so a record that the round saw to be missing must still be.
create function erelong.write_records(gone bytea[], keys bytea[], "values" bytea[], are_new boolean[]) returns void
language plpgsql as $$
begin
    if cardinality(gone) > 0 then
        delete from erelong.records r where r.key = any (gone);
    end if;
    if true = any (are_new) then
        insert into erelong.records
        select w.key, w.value from unnest(keys, "values", are_new) w (key, value, is_new) where w.is_new;
    end if;
    if false = any (are_new) then
        insert into erelong.records
        select w.key, w.value from unnest(keys, "values", are_new) w (key, value, is_new) where not w.is_new
        on conflict (key) do update set value = excluded.value;
    end if;
end $$;
