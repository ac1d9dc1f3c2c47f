-- Locks are advisory, so that taking one writes nothing, and last for one transaction, so that a pooler cannot lose
-- one. They are taken in this order:
--
--   (1701995884, 0)           the whole store; every round shares it
--   (1701995884, 1)           sagas, schedules, journals and other records
--   (1701995884, 2)           changing a receipt
--   (1701995885, name's hash) a queue
--
-- These guard one thing each:
--
--   (1701995884, 3)           shared by rounds, to tell them from applications' transactions
--   (1701995884, 4)           the sequence of numbers, for a moment
--   (1701995884, 5)           creating the schema
--   (1701995886, name's hash) shared by transactions that have sent to a queue, so that it is not deleted

create function erelong.lock(whole boolean, records boolean, receipts boolean, names text[]) returns void
language plpgsql as $$
declare
    hash integer;
begin
    -- A frozen or vanished server must not keep its locks, and an acknowledged write must be on disk.
    perform set_config('idle_in_transaction_session_timeout', '5s', true), set_config('lock_timeout', '6s', true),
        case when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'on', true) end,
        pg_advisory_xact_lock_shared(1701995884, 3);
    if whole then
        perform pg_advisory_xact_lock(1701995884, 0);
        return;
    end if;
    perform pg_advisory_xact_lock_shared(1701995884, 0);
    if records then
        perform pg_advisory_xact_lock(1701995884, 1);
    end if;
    if receipts then
        perform pg_advisory_xact_lock(1701995884, 2);
    end if;
    for hash in select hashtext(name) from unnest(names) name order by 1 loop
        perform pg_advisory_xact_lock(1701995885, hash);
    end loop;
end $$;

-- The timeout above misses a server that froze halfway through sending a statement or reading a reply.
create function erelong.evict_frozen_rounds() returns bigint language plpgsql as $$
begin
    return (
        select count(pg_terminate_backend(a.pid))
        from pg_locks l join pg_stat_activity a on a.pid = l.pid
        where l.locktype = 'advisory' and (l.classid, l.objid, l.objsubid) = (1701995884, 3, 2)
            and a.datname = current_database() and a.usename = session_user
            and a.wait_event in ('ClientRead', 'ClientWrite') and a.state_change < clock_timestamp() - interval '5s'
    );
end $$;

-- Takes one number, or with a `count` that many from the start of a page.
create function erelong.take_numbers(count bigint) returns bigint language plpgsql as $$
declare
    first bigint;
begin
    begin
        if count is null then
            perform pg_advisory_xact_lock_shared(1701995884, 4);
            first := nextval('erelong.numbers');
        else
            perform pg_advisory_xact_lock(1701995884, 4);
            first := (nextval('erelong.numbers') + 63) / 64 * 64;
            perform setval('erelong.numbers', first + count - 1);
        end if;
        -- Rolling this block back lets go of the lock, and leaves the sequence as it is.
        raise sqlstate 'EL000';
    exception when sqlstate 'EL000' then
        return first;
    end;
end $$;

-- Returns the term if `candidate` leads, for at least four more seconds.
create function erelong.campaign(candidate bigint) returns bigint language plpgsql as $$
declare
    lease erelong.leader;
begin
    select * into strict lease from erelong.leader;
    if lease.holder = candidate and lease.until > clock_timestamp() + interval '4s' then
        return lease.term;
    end if;
    update erelong.leader l set until = clock_timestamp() + interval '6s' where l.holder = candidate
    returning l.term into lease.term;
    -- A lease that ends too far ahead was taken before the clock went back.
    if found or lease.until - clock_timestamp() between interval '0' and interval '7s' then
        return case when found then lease.term end;
    end if;

    -- The old leader's rounds hold this lock, and look at the holder once they have it.
    perform erelong.lock(false, true, false, '{}');
    update erelong.leader l set holder = candidate, term = l.term + 1, until = clock_timestamp() + interval '6s'
    where l.until = lease.until returning l.term into lease.term;
    if found then
        perform erelong.renumber_restored_arrivals();
    end if;
    return lease.term;
end $$;

create function erelong.resign(candidate bigint) returns void language plpgsql as $$
begin
    update erelong.leader l set holder = null, until = 'epoch' where l.holder = candidate;
end $$;
