alter table batches add column run integer references runs;
create unique index batches_by_run on batches (run, purpose);
create index picks_in_order on picks (batch, position);
create index flags_by_example on flags (batch, row);

create table audits (
    run integer primary key references runs,
    seed integer not null,
    author text not null,
    at text not null
);

create table audit_baselines (run integer primary key references runs);

create table thresholds (
    id integer primary key,
    run integer not null references audits,
    threshold text not null,
    author text not null,
    at text not null
);
