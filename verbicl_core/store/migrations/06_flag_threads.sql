alter table flags add column thread text;
