alter table provider_batches add column cap real;
