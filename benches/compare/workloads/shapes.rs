//! Projects that are extreme in one direction, where a slow algorithm would show.

use fastrand::Rng;

use super::{EVENTS, FEW_ROWS, Input, Project, STATUSES, events, plain, reference};

pub fn package_macros(Input { size: models, seed }: Input) -> Project {
    let mut project = Project::with_events(1, FEW_ROWS, seed);
    project.add("packages.yml", "packages:\n  - local: toolkit\n");
    project.add("toolkit/dbt_project.yml", "name: toolkit\n");
    project.add("toolkit/macros/toolkit.sql", include_str!("toolkit.sql"));
    let mut rng = Rng::with_seed(seed);
    for index in 0..models {
        // Real packages define far more macros than a project calls.
        let spare =
            include_str!("toolkit.sql").replace("{% macro ", &format!("{{% macro v{index}_"));
        if index % 5 == 0 {
            project.add(format!("toolkit/macros/spare_{index}.sql"), spare);
        }
        let buckets = rng.usize(10..30);
        let sql = format!(
            "select {{{{ toolkit.surrogate_key(['customer_id', 'status', '{index}']) }}}} as id,
    {{{{ dbt.date_trunc('month', 'created_at') }}}} as month,
    {{{{ toolkit.pivot('lower(trim(status))', [{STATUSES}], 'cents', 'Cents') }}}},
    {{{{ toolkit.pivot('id % {buckets}', range({buckets}) | list, 1, 'Bucket #') }}}}
from {EVENTS}
{{{{ toolkit.group_by(2) }}}}"
        );
        project.model(&format!("pivoted_{index}"), "materialized='table'", &sql);
    }
    project
}

pub fn chain(Input { size: models, seed }: Input) -> Project {
    let mut project = Project::with_events(1, FEW_ROWS, seed);
    let mut parent = EVENTS.to_owned();
    for index in 0..models {
        let name = format!("link_{index}");
        project.table(&name, &format!("select id, cents + 1 as cents from {parent}"));
        parent = reference(&name);
    }
    project
}

/// Each level splits in two and joins up again, so the paths to the top double with each.
pub fn diamonds(Input { size: levels, seed }: Input) -> Project {
    let mut project = Project::with_events(1, FEW_ROWS, seed);
    let mut ctes = Vec::new();
    let mut ephemeral = |name: String, sql: String| {
        project.model(&name, "materialized='ephemeral'", &sql);
        ctes.push(format!("{name} as ({})", plain(&sql)));
        reference(&name)
    };
    let mut top = EVENTS.to_owned();
    for level in 0..levels {
        let [even, odd] = [0, 1].map(|half| {
            let sql = format!("select id, cents + 1 as cents from {top} where id % 2 = {half}");
            ephemeral(format!("half_{level}_{half}"), sql)
        });
        let both = format!("select * from {even} union all select * from {odd}");
        top = ephemeral(format!("whole_{level}"), both);
    }
    let sql = format!("select * from {top}");
    project.model("bottom", "materialized='table'", &sql);
    let ctes = ctes.join(",\n");
    project.add("run.sql", format!("create table bottom as with {ctes} {};\n", plain(&sql)));
    project
}

pub fn small_seeds(Input { size: seeds, seed }: Input) -> Project {
    let mut project = Project::new();
    let mut rng = Rng::with_seed(seed);
    for index in 0..seeds {
        let path = format!("seeds/lookup_{index}.csv");
        project.add(&path, "id,label,rate,starts_on\n");
        for id in 0..rng.usize(5..50) {
            let (label, rate, day) = (rng.u32(..), rng.u8(..), rng.u8(1..29));
            project.add(&path, format!("{id},label {label},{rate}.25,2026-01-{day:02}\n"));
        }
        project.add("run.sql", format!("create table lookup_{index} as from '{path}';\n"));
    }
    project
}

/// About 46 bytes a row.
pub fn big_seed(Input { size: rows, seed }: Input) -> Project {
    let mut project = Project::new();
    let rows =
        format!("select * replace (trim(status) as status) from ({})", events(rows, seed, 0));
    project.add("sources.sql", format!("copy ({rows}) to 'seeds/events.csv';\n"));
    project.add("run.sql", "create table events as from 'seeds/events.csv';\n");
    project
}

/// One model, in a schema that is already full of tables and views.
pub fn crowded(Input { size: relations, seed }: Input) -> Project {
    let mut project = Project::with_events(1, FEW_ROWS, seed);
    project.add("earlier.sql", "begin;\n");
    for index in 0..relations {
        let kind = ["table", "view"][index % 2];
        project.add("earlier.sql", format!("create {kind} old_{index} as select {index} as id;\n"));
    }
    project.add("earlier.sql", "commit;\n");
    project.table("totals", &format!("select status, count(*) as n from {EVENTS} group by 1"));
    project
}
