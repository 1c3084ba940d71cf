create table students (digest text primary key, weights blob not null);

alter table runs add column cascade text not null default 'null';

alter table fits rename column weights to outcome;

alter table fits rename column trial to usage;
