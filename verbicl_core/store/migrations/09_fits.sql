create table fits (
    key text primary key,
    weights text not null,
    trial text not null
);
