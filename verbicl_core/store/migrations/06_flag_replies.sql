alter table flags add column reply integer not null default 0;
