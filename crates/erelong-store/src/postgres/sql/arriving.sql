-- How what applications commit reaches the servers.

-- A commit that notifies waits for all others that do, so this notifies at most every 20 ms. Servers poll quickly
-- for longer than that after each notification.
create function erelong.ring() returns void language plpgsql as $$
declare
    now bigint := erelong.micros(clock_timestamp());
begin
    if abs(now - (select b.last_value from erelong.bell b)) >= 20000 then
        -- A frozen listener keeps notifications from being dropped, and a commit fails if there is no room for its
        -- own. A transaction that has notified cannot be prepared.
        if pg_notification_queue_usage() < 0.5 and current_query() !~* E'prepare\\s+transaction' then
            perform setval('erelong.bell', now), pg_notify('erelong', '');
        end if;
    end if;
end $$;

-- The transactions that had ended by `now` but not by `absorbed`. Looking only at those finds a late commit, and
-- steps over neither the dead rows that an old snapshot keeps nor the rows of an open transaction.
create function erelong.unabsorbed(absorbed pg_snapshot, absorbed_under timestamptz, now pg_snapshot)
returns table (low bigint, high bigint) language plpgsql stable as $$
declare
    running xid8;
    next_low bigint := 0;
begin
    if absorbed_under = pg_postmaster_start_time() then
        for running in select pg_snapshot_xip(absorbed) loop
            if pg_visible_in_snapshot(running, now) then
                low := running::text::bigint;
                high := low;
                return next;
            end if;
        end loop;
        next_low := pg_snapshot_xmax(absorbed)::text::bigint;
    end if;
    for running in select pg_snapshot_xip(now) union all select pg_snapshot_xmax(now) loop
        low := next_low;
        high := running::text::bigint - 1;
        if low <= high then
            return next;
        end if;
        next_low := greatest(next_low, high + 2);
    end loop;
end $$;

-- A dump that is restored elsewhere may hold arrivals from transactions whose numbers are yet to come there.
create function erelong.renumber_restored_arrivals() returns void language plpgsql as $$
begin
    update erelong.arrivals set xact = default where ctid = any (array(
        select a.ctid from erelong.arrivals a where a.xact > pg_current_xact_id()::text::bigint for update skip locked
    ));
end $$;

-- Whether a queue has more arrivals than half a step takes, given what the step has taken already.
create function erelong.is_backlog(queue_name text, latest erelong.tallies, now pg_snapshot, taken integer, bytes bigint)
returns boolean language plpgsql as $$
begin
    return (
        select taken + count(*) > 1024 or bytes + coalesce(sum(waiting.size), 0) > 2097152 from (
            select a.size from erelong.unabsorbed(latest.absorbed, latest.absorbed_under, now) span, lateral (
                select octet_length(a.payload) as size from erelong.arrivals a
                where a.name = queue_name and a.xact between span.low and span.high limit 1025
            ) a limit 1025
        ) waiting
    );
end $$;

-- Removes and returns some of a queue's arrivals. A last row without a name says that there are more, and by its
-- kind whether one of those is a replacement.
create function erelong.take_arrivals(queue_name text) returns setof erelong.arrivals language plpgsql as $$
declare
    latest erelong.tallies;
    now pg_snapshot := pg_current_snapshot();
    span record;
    arrival record;
    count integer := 0;
    bytes bigint := 0;
    rest erelong.arrivals;
    is_backlog boolean;
    earlier record;
    grouped_from bigint := 0;
begin
    latest.queue := (erelong.queue_id(queue_name)).id;
    select * into latest from erelong.tallies t where t.queue = latest.queue order by t.version desc limit 1;
    for span in select * from erelong.unabsorbed(latest.absorbed, latest.absorbed_under, now) loop
        for arrival in
            select a.ctid, a.kind, a.queue, a.key, a.seq, a.group_name, coalesce(octet_length(a.payload), 0) as bytes
            from erelong.arrivals a where a.name = queue_name and a.xact between span.low and span.high
            order by a.xact, a.seq
        loop
            -- Transactions are not numbered in the order they send. Leases go on between steps, so a step must not
            -- leave behind an earlier message of a group that it takes from.
            if arrival.group_name is not null then
                is_backlog := coalesce(is_backlog, erelong.is_backlog(queue_name, latest, now, count, bytes));
                if is_backlog then
                    for earlier in
                        select a.ctid, octet_length(a.payload) as bytes from erelong.arrivals a
                        where a.queue = arrival.queue and a.group_name is not null and a.kind = 'create'
                            and a.seq >= grouped_from and a.seq < arrival.seq
                        order by a.seq
                    loop
                        exit when count >= 2048 or bytes > 4194304;
                        return query delete from erelong.arrivals a where a.ctid = earlier.ctid returning a.*;
                        count := count + 1;
                        bytes := bytes + earlier.bytes;
                    end loop;
                    grouped_from := greatest(grouped_from, arrival.seq);
                end if;
            end if;
            if count >= 2048 or bytes > 4194304 then
                -- Leases go on meanwhile, and must not take a message that was completed.
                return query delete from erelong.arrivals a where a.queue = latest.queue and a.kind = 'complete' returning a.*;
                rest.kind := (
                    select a.kind from erelong.arrivals a
                    where a.queue = latest.queue and a.kind in ('replace', 'supersede') limit 1
                );
                return next rest;
                return;
            end if;
            if arrival.kind in ('replace', 'supersede') then
                -- An earlier send of this key may have come from a later transaction.
                return query delete from erelong.arrivals a
                where a.queue = arrival.queue and a.key = arrival.key and a.seq <= arrival.seq returning a.*;
            else
                return query delete from erelong.arrivals a where a.ctid = arrival.ctid returning a.*;
            end if;
            count := count + 1;
            bytes := bytes + arrival.bytes;
        end loop;
    end loop;
    update erelong.tallies t set absorbed = now, absorbed_under = pg_postmaster_start_time()
    where t.queue = latest.queue and t.version = latest.version;
end $$;

-- Moves those of a queue's arrivals that have these numbers, or all of them, and frees the keys that they took.
create function erelong.set_aside(queue_name text, numbers bigint[]) returns void
language plpgsql set lock_timeout = '10ms' as $$
begin
    with gone as (
        delete from erelong.arrivals a where a.name = queue_name and (numbers is null or a.seq = any (numbers))
        returning a.*
    ), freed as (
        delete from erelong.keys where ctid = any (array(
            select (select k.ctid from erelong.keys k where (k.queue, k.key, k.seq) = (gone.queue, gone.key, gone.seq))
            from gone
        ))
    )
    insert into erelong.unreadable_arrivals select * from gone;
end $$;

create function erelong.queues_with_arrivals() returns setof text language plpgsql as $$
declare
    queue_name text := '';
begin
    loop
        select a.name into queue_name from erelong.arrivals a where a.name > queue_name order by a.name limit 1;
        exit when not found;
        return next queue_name;
    end loop;
end $$;

-- The queues that need upkeep. If the clock is not past `last_time` it may have gone back, and then any may.
create function erelong.queues_with_chores(last_time bigint) returns table (id integer, name text)
language plpgsql as $$
declare
    now bigint := erelong.clock();
begin
    return query
    select c.queue, (select q.name from erelong.queues q where q.id = c.queue) from erelong.chores c where c.due <= now;
    if last_time is null or now < last_time then
        return query select q.id, q.name from erelong.queues q
        where (select t.assumed from erelong.tallies t where t.queue = q.id order by t.version desc limit 1) > now;
    end if;
end $$;

-- Runs as an application commits. A completion holds nothing until then, so its lease is checked only now, under a
-- lock that keeps servers off the queue until the commit is visible.
create function erelong.arrive() returns trigger language plpgsql security definer as $$
declare
    hash integer;
    page bytea;
begin
    if new.kind = 'complete' then
        perform pg_advisory_xact_lock_shared(1701995884, 0);
        for hash in
            select hashtext(name) from string_to_table(current_setting('erelong.completing') || new.name, ' ') name
            order by 1
        loop
            perform pg_advisory_xact_lock_shared(1701995885, hash);
        end loop;
        if current_setting('transaction_isolation') <> 'read committed' then
            -- This fails if the page has changed since the transaction's snapshot.
            perform from erelong.pages p where p.queue = new.queue and p.page = new.target / 64 for share;
        end if;
        select p.states into page from erelong.pages p where p.queue = new.queue and p.page = new.target / 64;
        if page is null or not exists (
            select from erelong.states(
                page, new.called_at, (select q.max_attempts from erelong.queues q where q.id = new.queue)
            ) s
            where s.slot = new.target % 64 and s.holder = new.holder and s.status in ('leased', 'ready', 'scheduled')
        ) then
            perform erelong.refuse_stale();
        end if;
    end if;
    perform erelong.ring();
    return null;
end $$;

create constraint trigger arrive after insert on erelong.arrivals deferrable initially deferred
for each row execute function erelong.arrive();
