create table imports (
    number integer primary key autoincrement,
    source text not null,
    split text not null,
    added integer not null,
    labelled integer not null,
    finished integer not null,
    names text not null,
    name_changes integer not null,
    author text not null,
    at text not null
);

insert into sqlite_sequence select 'imports', cast(value as integer) from settings where name = 'last_import';

insert into imports select
    json_extract(entry.value, '$.number'),
    json_extract(entry.value, '$.source'),
    json_extract(entry.value, '$.split'),
    json_extract(entry.value, '$.added'),
    json_extract(entry.value, '$.labelled'),
    json_extract(entry.value, '$.finished'),
    coalesce(json_extract(entry.value, '$.names'), '{}'),
    coalesce(json_extract(entry.value, '$.name_changes'), 0),
    json_extract(entry.value, '$.author'),
    json_extract(entry.value, '$.at')
from settings, json_each(settings.value) entry where name = 'imports';

create table name_changes (
    id integer primary key,
    new_names text not null,
    names text not null,
    last_run integer not null
);

insert into name_changes select
    entry.key + 1,
    json_extract(entry.value, '$.fates'),
    json_extract(entry.value, '$.names'),
    json_extract(entry.value, '$.last_run')
from settings, json_each(settings.value) entry where name = 'name_changes';

create table task_drafts (
    author text primary key,
    changed text not null,
    added text not null,
    guidelines text,
    base text not null
);

insert into task_drafts select
    substr(draft.name, length('task_draft:') + 1),
    json_extract(draft.value, '$.changed'),
    json_extract(draft.value, '$.added'),
    json_extract(draft.value, '$.guidelines'),
    coalesce(base.value, '{}')
from settings draft
left join settings base on base.name = 'task_draft_began:' || substr(draft.name, length('task_draft:') + 1)
where draft.name glob 'task_draft:*';

create table held_out_texts (digest text primary key) without rowid;

insert into held_out_texts select entry.value from settings, json_each(settings.value) entry where name = 'set_aside';

create table conll_exports (run integer primary key references runs);

insert into conll_exports select id from runs where id in (
    select entry.value from settings, json_each(settings.value) entry where name = 'runs_exported_as_conll'
);

create table collected_annotators (name text primary key);

insert into collected_annotators
select entry.value from settings, json_each(settings.value) entry where name = 'collected_from';

create table undone_reveals (
    batch integer not null references batches,
    row integer not null references examples,
    primary key (batch, row)
);

insert into undone_reveals select batches.id, examples.row
from batches join settings on name = 'hidden_again_' || batches.id, json_each(settings.value) entry
join examples on examples.split = batches.split and examples.id = entry.value;

create table coverage (
    batch integer primary key references batches,
    encoder text not null,
    curve text not null,
    random_curve text not null,
    minutes text not null,
    new_words text not null
);

insert into coverage select
    1,
    json_extract(value, '$.encoder'),
    json_extract(value, '$.curve'),
    json_extract(value, '$.random_curve'),
    coalesce(json_extract(value, '$.minutes'), '[]'),
    json_extract(value, '$.new_words')
from settings where name = 'coverage';

delete from settings where name glob 'task_draft:*' or name glob 'task_draft_began:*' or name glob 'hidden_again_*'
or name in (
    'imports', 'last_import', 'removal', 'name_changes', 'set_aside', 'runs_exported_as_conll', 'collected_from',
    'coverage'
);
