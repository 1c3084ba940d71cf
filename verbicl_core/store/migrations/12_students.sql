create table students (digest text primary key, weights blob not null);

alter table runs add column cascade text not null default 'null';

alter table fits rename column weights to outcome;

alter table fits rename column trial to usage;

create table suggestions (
    row integer primary key references examples,
    label text not null,
    renames_seen integer not null
);

create table learning_curve (labels integer primary key, key text not null, score text not null, gain text not null);
