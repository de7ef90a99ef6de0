-- Unlike a B-tree, a hash index takes an id of any length.
create index on {{table}} using hash (id);

-- The service's rows that are processed, and whose events are no longer in the relay's table.
create table {{processed}} (
  number bigint generated always as identity primary key,
  source_key text[] not null,
  id text,
  -- Of the event's type, aggregate and payload.
  digest bigint not null,
  -- Set for a row that was there before capture began, and was not copied.
  skipped_at timestamptz,
  -- A retention that is stated later counts from this time.
  published_at timestamptz);

-- Reads a payload column that the service has turned into a bytea, while the relay's is still text.
create function {{asText}}(bytes bytea) returns text language plpgsql as $$ begin
  return convert_from(bytes, 'UTF8');
exception when data_exception then return bytes::text;
end $$;

-- Reads a part of a stored key in its column's type, or gives null if that type cannot hold it.
create function {{asKey}}(spelt text, sample anyelement)
returns anyelement language plpgsql stable as $$ begin
  sample := spelt;
  return sample;
exception when data_exception then return null;
end $$;
