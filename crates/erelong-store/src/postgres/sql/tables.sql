-- Times are microseconds since 1970. Only Erelong may write to these tables.

do $$ begin
    -- "if not exists" would still need the right to create schemas.
    if to_regnamespace('erelong') is null then
        create schema erelong;
    end if;
end $$;

-- One row. The first four columns are the store's identity, and keep their meaning in every format.
create table erelong.store (
    magic text not null,
    format_epoch integer not null,
    reader_contract integer not null,
    id uuid not null,
    -- Changes with any principal, key or manual time, so that servers can cache those.
    access bigint not null,
    manual_time bigint
);
insert into erelong.store values ('erelong', 1, 1, gen_random_uuid(), 0, null);

-- One row: the process that sweeps.
create table erelong.leader (holder bigint, term bigint not null, until timestamptz not null);
insert into erelong.leader values (null, 0, 'epoch');

-- A deleted queue keeps its row, without a definition once it is empty, so that no id is used twice.
create table erelong.queues (
    id integer primary key,
    name text collate "C" not null,
    generation integer not null,
    deleted boolean not null,
    definition text,
    max_pending numeric,
    max_attempts bigint,
    unique (name, generation),
    -- This makes `deleted` a key, so that a lock on the row's keys meets a deletion and no other change.
    unique (id, deleted)
);

-- One row for each queue, rewritten by each commit to it. The version is in the key so that the newest row is found
-- first, however many dead ones an old snapshot keeps.
create table erelong.tallies (
    queue integer not null,
    version bigint not null,
    tally bytea not null,
    pending bigint not null,
    assumed bigint,
    -- The transactions whose arrivals are all absorbed, and the start of the server that numbered them.
    absorbed pg_snapshot,
    absorbed_under timestamptz,
    primary key (queue, version)
);

-- No queue needs upkeep before this.
create table erelong.chores (queue integer primary key, due bigint not null);
create index on erelong.chores (due);

-- The states of 64 consecutive messages.
create table erelong.pages (
    queue integer not null,
    page bigint not null,
    states bytea not null,
    primary key (queue, page)
) with (fillfactor = 60);

-- Which pages hold a message with each status, and each page's earliest timers. With one index, no plan can go wrong.
create table erelong.marks (
    queue integer not null,
    kind smallint not null,
    due bigint not null,
    page bigint not null,
    primary key (queue, kind, due, page)
);

-- The bodies of neighbouring messages, under the number of the first.
create table erelong.chunks (
    queue integer not null,
    seq bigint not null,
    entries bytea not null,
    primary key (queue, seq)
);

create table erelong.errors (
    queue integer not null,
    seq bigint not null,
    error bytea not null,
    primary key (queue, seq)
);

create table erelong.keys (
    queue integer not null,
    key text collate "C" not null,
    seq bigint not null,
    primary key (queue, key)
);

-- The holders that arrivals gave to keys, in place of those above. An application that replaces a key locks its row
-- there for as long as it likes, and absorbing the replacement before must not wait for that.
create table erelong.moved_keys (like erelong.keys including indexes);

-- Everything small: principals, receipts, groups, sagas, schedules and journals.
create table erelong.records (key bytea primary key, value bytea not null) with (fillfactor = 85);

-- What applications did in their own transactions. The next command on the queue absorbs it.
create table erelong.arrivals (
    name text collate "C" not null,
    xact bigint not null default pg_current_xact_id()::text::bigint,
    seq bigint not null,
    kind text not null,
    queue integer not null,
    called_at bigint not null,
    -- The message that the caller was told of. For a replacement that is not `seq`.
    target bigint not null,
    key text collate "C",
    group_name text,
    visible_after bigint,
    expires_at bigint,
    is_json boolean,
    headers text,
    payload bytea,
    -- How many more messages its transaction may send to a capped queue without counting them.
    room_left numeric,
    -- A completion's token, and the lease that it belongs to.
    token text,
    holder bytea,
    primary key (name, xact, seq)
);
create index on erelong.arrivals (queue, key, seq) where key is not null;
create index on erelong.arrivals (queue) where kind in ('replace', 'supersede');
create index on erelong.arrivals (queue, seq) where group_name is not null and kind = 'create';
create unique index on erelong.arrivals (queue, target) where kind = 'complete';

-- Arrivals that no server could read. Nothing more is done with them.
create table erelong.unreadable_arrivals (like erelong.arrivals);

-- Numbers messages in the order they were sent, across all queues.
create sequence erelong.numbers maxvalue 72057594037927935;

-- When the last notification was sent. A sequence is a variable that no transaction holds.
create unlogged sequence erelong.bell;

-- Set by a commit that has nothing else to write, but must wait for standbys.
create sequence erelong.heartbeat;

-- A publication of all tables would forbid changing those that have no primary key.
alter table erelong.store replica identity full;
alter table erelong.leader replica identity full;
alter table erelong.unreadable_arrivals replica identity full;

-- Compressing would cost more than it saves, and a row that fits a block stays in it.
alter table erelong.chunks alter entries set storage external, set (toast_tuple_target = 8160);
alter table erelong.pages alter states set storage external, set (toast_tuple_target = 8160);
alter table erelong.tallies alter tally set storage external, set (toast_tuple_target = 8160);
