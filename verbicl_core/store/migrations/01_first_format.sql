create table settings (name text primary key, value text not null);

create table examples (
    row integer primary key,
    split text not null,
    id text not null,
    text text not null,
    context text not null,
    extra text not null,
    fingerprint text not null,
    unique (split, id)
);
create index examples_by_fingerprint on examples (split, fingerprint);

create table gold (row integer primary key references examples, label text not null);

create table batches (id integer primary key, purpose text not null, split text not null);
insert into batches values (1, 'demonstration', 'pool'), (2, 'reference', 'test');

create table picks (
    batch integer not null references batches,
    row integer not null references examples,
    position integer not null,
    method text not null,
    state text not null,
    stands_in_for integer references examples,
    primary key (batch, row)
);

create table labels (
    id integer primary key,
    key text not null unique,
    batch integer not null references batches,
    row integer not null references examples,
    label text not null,
    source text not null,
    replaces text references labels (key),
    seconds real,
    suggestion text,
    author text not null,
    at text not null
);
create index labels_by_example on labels (batch, row);

create table flags (
    id integer primary key,
    key text not null unique,
    batch integer not null references batches,
    row integer not null references examples,
    comment text,
    author text not null,
    at text not null
);

create table runs (
    id integer primary key,
    key text not null unique,
    purpose text not null,
    split text not null,
    labeller text not null,
    model text not null,
    recipe text not null,
    label_count integer not null,
    note_count integer not null,
    size integer not null,
    seconds real not null default 0,
    finished text,
    author text not null,
    at text not null
);

create table predictions (
    run integer not null references runs,
    row integer not null references examples,
    status text,
    prediction text,
    primary key (run, row)
);
create index predictions_by_status on predictions (run, status);

create table notes (
    id integer primary key,
    row integer not null references examples,
    run integer references runs,
    label text not null,
    prediction text not null,
    mistake text not null,
    text text not null,
    origin text not null,
    diagnosis text not null,
    set_aside text not null,
    writer text not null,
    retired integer not null default 0,
    at text not null
);
create index notes_by_example on notes (row);

create table note_events (
    id integer primary key,
    key text not null unique,
    note integer not null references notes,
    action text not null,
    value text not null,
    label_digest text not null,
    bulk integer not null,
    author text not null,
    at text not null
);
create index note_events_by_note on note_events (note);

create table writer_calls (
    run integer not null references runs,
    row integer not null references examples,
    writer text not null,
    usage text not null,
    primary key (run, row, writer)
);

create table replies (key text primary key, reply text not null);

create table ledger (
    id integer primary key,
    model text not null,
    input_tokens integer not null,
    output_tokens integer not null,
    cost real,
    seconds real not null,
    at text not null
);
create index ledger_by_model on ledger (model);

create table jobs (
    id integer primary key,
    kind text not null,
    lane text not null,
    arguments text not null,
    state text not null,
    stage text not null default '',
    done integer not null default 0,
    total integer not null default 0,
    seconds_left real,
    crashes integer not null default 0,
    message text not null default '',
    result text not null default 'null',
    author text not null,
    at text not null
);
