-- An outbox swings between empty and millions of rows faster than its statistics follow, so the planner is left only
-- the plans whose cost follows the batch. With sorting off, a lookup's ORDER BY names its index: without one, a scan of
-- any partial index that was last seen empty looks as cheap.
-- Settings on a function work through a pooler, and do not pin RDS Proxy.
set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off set enable_mergejoin = off
set enable_sort = off set plan_cache_mode = force_generic_plan set jit = off set work_mem = '16MB'
-- A policy that would hide rows is then an error, instead of an outbox that looks empty.
set row_security = off
set lock_timeout = '500ms'
