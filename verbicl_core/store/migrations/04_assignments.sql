alter table flags add column own integer not null default 0;

create table divisions (batch integer primary key references batches, division text not null);

create table seats (
    batch integer not null references batches,
    row integer not null references examples,
    wanted integer not null,
    primary key (batch, row)
);

create table assignments (
    batch integer not null references batches,
    row integer not null references examples,
    person text not null,
    state text not null,
    at text not null,
    primary key (batch, row, person)
);
