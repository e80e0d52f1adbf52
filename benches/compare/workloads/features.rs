//! A project for each feature. Its size counts either the models or the source's rows.

use super::{EVENTS, FEW_ROWS, Input, Project, plain, reference};

fn on_many_rows(input: Input) -> Project {
    Project::with_events(1, input.size, input.seed)
}

fn on_few_rows(input: Input) -> Project {
    Project::with_events(1, FEW_ROWS, input.seed)
}

pub fn merge(input: Input) -> Project {
    merge_on(input, &["id"])
}

pub fn compound_merge(input: Input) -> Project {
    merge_on(input, &["customer_id", "id"])
}

/// A batch of 1% of the rows: half of it changes old rows, and half is new.
fn merge_on(input: Input, key: &[&str]) -> Project {
    let mut project = on_many_rows(input);
    let (rows, columns) = (input.size, key.join(", "));
    let batch = format!(
        "select * replace (if(id % 200 = 0, id, id + {rows}) as id, cents + 1 as cents)
from {EVENTS} where id % 100 = 0"
    );
    let config =
        format!("materialized='incremental', incremental_strategy='merge', unique_key={key:?}");
    let sql = format!("{{% if is_incremental() %}}{batch}{{% else %}}from {EVENTS}{{% endif %}}");
    let bare = format!(
        "merge into orders using ({}) as batch using ({columns})
        when matched then update when not matched then insert;\n",
        plain(&batch)
    );
    project.model("orders", &config, &sql).add("run.sql", bare);
    project.add("earlier.sql", "create table orders as from raw.events_0;\n");
    project
}

/// On day 2, one row in twenty has changed.
pub fn snapshot(input: Input) -> Project {
    let mut project = on_many_rows(input);
    let sql = format!(
        "{{% snapshot history %}}
{{{{ config(unique_key='id', strategy='timestamp', updated_at='updated_at') }}}}
{{% set change = 'if(id % 20 = 0, ' ~ var('day', 1) ~ ', 0)' %}}
select id, customer_id, status, cents + {{{{ change }}}} as cents,
    created_at + to_days({{{{ change }}}}) as updated_at
from {EVENTS}
{{% endsnapshot %}}\n"
    );
    project.add("snapshots/history.sql", sql);
    project
}

/// Beside prod, dev has 1% each of added, removed and changed rows.
pub fn diff(input: Input) -> Project {
    const EARLIER: &str = "create schema prod;
create table prod.orders as from raw.events_0 where id % 100 <> 1;
create table orders as select * replace (cents + (id % 100 = 3)::int as cents)
    from raw.events_0 where id % 100 <> 2;\n";
    const JOIN: &str = "select count(*) filter (old.id is null) as rows_added,
    count(*) filter (new.id is null) as rows_removed,
    count(*) filter (old.id = new.id and (old.customer_id is distinct from new.customer_id
        or old.status is distinct from new.status or old.created_at is distinct from new.created_at
        or old.cents is distinct from new.cents)) as rows_changed
from main.orders as new full join prod.orders as old on new.id = old.id;\n";
    let mut project = on_many_rows(input);
    project.model("orders", "materialized='table'", &format!("select * from {EVENTS}"));
    project.add("earlier.sql", EARLIER).add("run.sql", JOIN);
    project
}

pub fn totals(input: Input) -> Project {
    let mut project = on_many_rows(input);
    let sql = format!("select status, count(*) as orders from {EVENTS} group by 1 order by 1");
    project.table("totals", &sql);
    project
}

pub fn microbatch(input: Input) -> Project {
    let mut project = on_many_rows(input);
    project.add("models/sources.yml", "        config: {event_time: created_at}\n");
    let config = "materialized='incremental', incremental_strategy='microbatch', \
        event_time='created_at', batch_size='day', begin='2026-01-01'";
    project.model("orders", config, &format!("select * from {EVENTS}"));
    project
}

pub fn export(input: Input) -> Project {
    let mut project = on_many_rows(input);
    let config = "materialized='external', location='orders.parquet'";
    project.model("orders", config, &format!("select * from {EVENTS}"));
    project.add("run.sql", "copy (from raw.events_0) to 'orders.parquet';\n");
    project
}

pub fn python(input: Input) -> Project {
    const MODEL: &str = r#"def model(dbt, session):
    dbt.config(materialized="table")
    return dbt.source("raw", "events_0").filter("cents > 50000").project("id, status, cents")
"#;
    let mut project = on_many_rows(input);
    project.add("models/large_orders.py", MODEL);
    project
}

pub fn unit_tests(input: Input) -> Project {
    let mut project = on_few_rows(input);
    project.table("orders", &format!("select * from {EVENTS}"));
    for index in 0..input.size {
        let name = format!("spend_{index}");
        let orders = reference("orders");
        let sql =
            format!("select customer_id, sum(cents) + {index} as cents from {orders} group by 1");
        let expected = 30 + index;
        let yaml = format!(
            "unit_tests:
  - name: {name}_adds_up
    model: {name}
    given:
      - input: ref('orders')
        rows: [{{customer_id: 1, cents: 10}}, {{customer_id: 1, cents: 20}}]
    expect:
      rows: [{{customer_id: 1, cents: {expected}}}]\n"
        );
        project.table(&name, &sql).add(format!("models/{name}.yml"), yaml);
    }
    project
}

pub fn contracts(input: Input) -> Project {
    let mut project = on_few_rows(input);
    for index in 0..input.size {
        let name = format!("orders_{index}");
        let yaml = format!(
            "models:
  - name: {name}
    config: {{contract: {{enforced: true}}}}
    columns:
      - {{name: id, data_type: bigint, constraints: [{{type: primary_key}}]}}
      - {{name: status, data_type: varchar, constraints: [{{type: not_null}}]}}
      - {{name: cents, data_type: integer, constraints: [{{type: check, expression: cents >= 0}}]}}\n"
        );
        project.table(&name, &format!("select id, status, cents + {index} as cents from {EVENTS}"));
        project.add(format!("models/{name}.yml"), yaml);
    }
    project
}

/// Half of the models wait on one that fails until the table `late_arrival` exists.
pub fn gated(input: Input) -> Project {
    let mut project = on_few_rows(input);
    project
        .table("gate", &format!("select * from {EVENTS} anti join main.late_arrival using (id)"));
    for index in 0..input.size {
        let parent = if index % 2 == 0 { reference("gate") } else { EVENTS.to_owned() };
        project.table(&format!("orders_{index}"), &format!("select * from {parent}"));
    }
    project
}

pub fn table_functions(input: Input) -> Project {
    let mut project = on_few_rows(input);
    let config = "materialized='table_function', parameters=['least_cents']";
    for index in 0..input.size.div_ceil(2) {
        let name = format!("above_{index}");
        project.model(&name, config, &format!("select * from {EVENTS} where cents > least_cents"));
        let sql = format!("select * from {}({index}00)", reference(&name));
        project.model(&format!("orders_{index}"), "materialized='table'", &sql);
    }
    project
}

pub fn freshness(Input { size: sources, seed }: Input) -> Project {
    const CONFIG: &str = "    config:
      loaded_at_field: created_at
      freshness: {warn_after: {count: 1, period: day}}\n";
    let mut project = Project::with_events(sources, FEW_ROWS, seed);
    project.add("models/sources.yml", CONFIG);
    project
}
