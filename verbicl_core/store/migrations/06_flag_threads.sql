alter table flags add column thread text;

update flags set thread = '' where not own and comment like 'The label names changed after this was labelled%';
