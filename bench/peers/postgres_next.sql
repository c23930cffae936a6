-- The yardstick's next night done inside PostgreSQL, on the table that starload made.
\set tonight '''2027-01-02''::timestamp'
SET temp_buffers = '2GB';
SET work_mem = '2GB';
SET jit = off;
BEGIN;

CREATE TEMPORARY TABLE incoming (
    id bigint NOT NULL, first_name text, last_name text, email text, street text, city text, country text,
    segment text, credit_limit numeric(12,2), born date, signed_up timestamp, active boolean);
\copy incoming FROM 'drops/customers_2027-01-02.csv' (FORMAT csv, HEADER, FREEZE)
ANALYZE incoming (id);

DO $$ BEGIN
    ASSERT (SELECT count(*) = count(DISTINCT id) FROM incoming), 'a key comes twice';
END $$;

CREATE TEMPORARY TABLE delta AS
SELECT * FROM (
    SELECT s.*, d.sk, d.durable_key,
        (s.street, s.city, s.country, s.segment) IS DISTINCT FROM (d.street, d.city, d.country, d.segment) AS versioned,
        (s.first_name, s.last_name, s.email, s.credit_limit, s.born, s.signed_up, s.active) IS DISTINCT FROM
        (d.first_name, d.last_name, d.email, d.credit_limit, d.born, d.signed_up, d.active) AS overwritten
    FROM incoming s FULL JOIN (SELECT * FROM dim_customer WHERE is_current AND NOT is_deleted) d ON s.id = d.id
) compared
WHERE id IS NULL OR sk IS NULL OR versioned OR overwritten;
ANALYZE delta;

UPDATE dim_customer d
SET first_name = s.first_name, last_name = s.last_name, email = s.email, credit_limit = s.credit_limit,
    born = s.born, signed_up = s.signed_up, active = s.active, updated_at = :tonight
FROM delta s WHERE s.overwritten AND s.id IS NOT NULL AND d.durable_key = s.durable_key;

WITH expired AS (
    UPDATE dim_customer d SET valid_to = :tonight, is_current = false, updated_at = :tonight
    FROM delta s WHERE d.sk = s.sk AND (s.versioned OR s.id IS NULL)
    RETURNING d.*, s.id IS NULL AS gone
), versions AS (
    SELECT sk, durable_key, id, first_name, last_name, email, street, city, country, segment,
        credit_limit, born, signed_up, active, false AS gone
    FROM delta WHERE id IS NOT NULL AND (versioned OR sk IS NULL)
    UNION ALL
    SELECT sk, durable_key, id, first_name, last_name, email, street, city, country, segment,
        credit_limit, born, signed_up, active, true
    FROM expired WHERE gone
)
INSERT INTO dim_customer (sk, durable_key, previous_sk, id, first_name, last_name, email, street, city, country, segment,
    credit_limit, born, signed_up, active, valid_from, valid_to, is_current, is_deleted, is_inferred, inserted_at, updated_at)
SELECT n, coalesce(durable_key, n), coalesce(sk, 0), id, first_name, last_name, email, street, city, country, segment,
    credit_limit, born, signed_up, active, CASE WHEN sk IS NULL THEN '1900-01-01' ELSE :tonight END, '9999-12-31',
    true, gone, false, :tonight, :tonight
FROM (SELECT (SELECT max(sk) FROM dim_customer) + row_number() OVER () AS n, * FROM versions) numbered;

COMMIT;
