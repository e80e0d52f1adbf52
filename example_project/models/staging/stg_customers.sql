select
    id as customer_id,
    first_name || ' ' || last_name as customer_name,
    upper(country) as country_code,
    signed_up_on
from {{ source('webshop', 'customers') }}
