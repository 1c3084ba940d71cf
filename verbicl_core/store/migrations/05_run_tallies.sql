alter table runs add column statuses text not null default '{}';

update runs set statuses = (
    select json_group_object(status, number) from (
        select status, count(*) as number from predictions where run = runs.id and status not null group by status
    )
);

create index predictions_made on predictions (run, row) where status not null;
