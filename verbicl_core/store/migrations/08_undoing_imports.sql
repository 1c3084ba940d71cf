create table earlier_gold (
    import integer not null,
    row integer not null references examples,
    label text,
    extra text not null,
    primary key (import, row)
);

update settings set value = (
    select json_group_array(json_set(entry.value, '$.number', entry.key + 1)) from json_each(settings.value) entry
) where name = 'imports';

insert into settings select 'last_import', json_array_length(value) from settings where name = 'imports';
