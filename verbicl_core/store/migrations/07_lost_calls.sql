create table lost_calls (
    model text not null,
    calls integer not null,
    input_tokens integer not null,
    output_tokens integer not null,
    cost real,
    seconds real not null,
    at text not null
);

alter table jobs add column models text not null default '[]';
