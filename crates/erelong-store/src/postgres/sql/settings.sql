do $$
declare
    name text;
begin
    -- A session looks up the types of a function's variables once, at the first call. Without this, a caller could
    -- slip in types of its own, whose checks would later run with the rights of erelong.send.
    for name in
        select p.oid::regprocedure::text from pg_proc p
        where p.pronamespace = 'erelong'::regnamespace and p.prosrc ~ E'\\mdeclare\\M'
    loop
        execute format('alter function %s set search_path = pg_catalog, pg_temp', name);
    end loop;

    -- Every statement above is meant to walk one index. These settings keep it so whatever the statistics say, and
    -- whether or not there are any.
    for name in
        select p.oid::regprocedure::text from pg_proc p join pg_language l on l.oid = p.prolang
        where p.pronamespace = 'erelong'::regnamespace and l.lanname = 'plpgsql'
            and (p.prosecdef or p.prosrc ~ '(from|into|update) erelong[.](?!store|leader|bell)')
    loop
        execute format('alter function %s set search_path = pg_catalog, pg_temp set enable_seqscan = off '
            'set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan', name);
    end loop;

    -- Dead rows lie where the next lease looks, so they are removed by their number, not by their share of the
    -- table. Truncating would take a lock that stops every server.
    foreach name in array '{tallies,chores,pages,marks,chunks,errors,keys,moved_keys,records,arrivals}'::text[] loop
        execute format('alter table erelong.%I set (autovacuum_vacuum_threshold = 10000, '
            'autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_cost_delay = 1, vacuum_truncate = off, '
            'toast.vacuum_truncate = off)', name);
    end loop;
end $$;

-- These run with the owner's rights. All other functions are harmless without rights on the tables.
revoke all on function erelong.send, erelong.join_transaction, erelong.arrive from public;

-- The view calls these with its reader's rights, and a database may withhold those by default.
grant execute on function erelong.micros, erelong.instant, erelong.message_id, erelong.take_unsigned,
    erelong.take_signed, erelong.take_optional, erelong.take_text, erelong.text_of, erelong.json_of, erelong.states,
    erelong.body to public;
