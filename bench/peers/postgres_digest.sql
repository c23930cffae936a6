-- Sums up the rows that the next night touched, but for the keys it gave out.
SELECT count(*), sum(hashtextextended((previous_sk, id, first_name, last_name, email, street, city, country, segment,
    credit_limit, born, signed_up, active, valid_from, valid_to, is_current, is_deleted)::text, 0))
FROM dim_customer WHERE updated_at = '2027-01-02';
