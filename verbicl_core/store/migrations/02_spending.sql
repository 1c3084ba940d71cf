create table spending (work text primary key, spent real not null, held real not null);

alter table ledger add column calls integer not null default 1;

alter table jobs add column resumes integer references jobs;
alter table jobs add column cap real;
alter table jobs add column cap_reached real;
