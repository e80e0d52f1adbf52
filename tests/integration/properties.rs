//! Things that hold for any data, tried on seeded random data.

use fastrand::Rng;

use crate::fixture::{number_from_env, project};
use crate::sandbox::Sandbox;

fn random() -> Rng {
    Rng::with_seed(number_from_env("PINTAIL_TEST_SEED", 1))
}

fn pick<'c>(random: &mut Rng, choices: &[&'c str]) -> &'c str {
    choices[random.usize(..choices.len())]
}

#[test]
fn an_incremental_model_fed_in_any_batches_equals_its_full_rebuild() {
    let mut random = random();
    // `a` is never NULL: a key that is all NULL matches nothing.
    let keys = ["", "1", "2", "3"];
    let events: String = (1..=60)
        .map(|at| format!("{at},{},{}\n", pick(&mut random, &keys[1..]), pick(&mut random, &keys)))
        .collect();
    let sandbox = project(&[("seeds/events.csv", &format!("step,a,b\n{events}"))]);
    let models = [
        ("append", "none", "step"),
        ("delete+insert", "'a'", "a"),
        ("delete+insert", "['a', 'b']", "a, b"),
        ("merge", "'a'", "a"),
        ("merge", "['a', 'b']", "a, b"),
    ];
    for (at, (strategy, key, columns)) in models.iter().enumerate() {
        let model = format!(
            "{{{{ config(materialized='incremental', incremental_strategy='{strategy}', unique_key={key}) }}}}
             select * from {{{{ ref('events') }}}} where step <= {{{{ var('until') }}}}
             {{% if is_incremental() %}} and step > (select coalesce(max(step), 0) from {{{{ this }}}}) {{% endif %}}
             qualify row_number() over (partition by {columns} order by step desc) = 1"
        );
        sandbox.write(format!("models/m{at}.sql"), model);
    }
    let mut ends = [0, random.u8(..60), random.u8(..60), random.u8(..60), 60, 60];
    ends.sort();
    for end in ends {
        sandbox.run(&format!("build --vars '{{until: {end}}}'")).assert_exit(0);
    }
    let fed = all_rows(&sandbox, "m", models.len());
    sandbox.run("build --full-refresh --vars '{until: 60}'").assert_exit(0);
    assert_eq!(fed, all_rows(&sandbox, "m", models.len()));
}

/// Of the relations `PREFIX0`, `PREFIX1` and so on.
fn all_rows(sandbox: &Sandbox, prefix: &str, count: usize) -> Vec<String> {
    let each: Vec<_> = (0..count).map(|at| format!("select {at}, * from {prefix}{at}")).collect();
    let rows = sandbox.rows(&each.join(" union all "));
    assert!(!rows.is_empty());
    rows
}

const GRAPH_SIZE: usize = 14;

/// Models `m0`... that read earlier ones in many shapes of query, and a table `t0`... over each.
fn random_graph(mut config: impl FnMut() -> String) -> Sandbox {
    const SHAPES: [&str; 9] = [
        "select n + 1 as n from A",
        "with a as (from A) select n * 2 as n from a union select n from B",
        "-- with a note\nWITH /* first */ a as (from A) from a -- last",
        "with recursive r(n) as (select min(n) from A union all select n + 1 from r where n < 4) from r",
        "/* with /* nested */ */ from A where 'with' != $$;$$",
        "(from A) union (from B)",
        "(with a as (from A) from a)",
        "with\"a b\"as(from A)select x.n from \"a b\" x semi join B y on x.n <= y.n",
        "select n from (with b as (from B) from b) union from A",
    ];
    let (mut random, sandbox) = (random(), project(&[]));
    for at in 0..GRAPH_SIZE {
        let mut parent = || format!("{{{{ ref('m{}') }}}}", random.usize(..at));
        let query = match at {
            0 => "select range as n from range(5)".to_owned(),
            _ => SHAPES[at % SHAPES.len()].replace('A', &parent()).replace('B', &parent()),
        };
        let reader =
            SHAPES[at % SHAPES.len()].replace(['A', 'B'], &format!("{{{{ ref('m{at}') }}}}"));
        let kind = config();
        sandbox.write(
            format!("models/m{at}.sql"),
            format!("{{{{ config(materialized='{kind}') }}}}{query}"),
        );
        sandbox.write(format!("models/t{at}.sql"), reader);
    }
    sandbox
}

fn rows_after(sandbox: &Sandbox, command: &str) -> Vec<String> {
    sandbox.run(command).assert_exit(0);
    all_rows(sandbox, "t", GRAPH_SIZE)
}

#[test]
fn an_inlined_ephemeral_model_gives_the_rows_of_a_view() {
    let [inlined, viewed] =
        ["ephemeral", "view"].map(|kind| rows_after(&random_graph(|| kind.to_owned()), "run"));
    assert_eq!(inlined, viewed);
}

#[test]
fn any_thread_count_gives_the_same_database() {
    let [alone, few, many] = [1, 3, 16].map(|threads| {
        let mut random = random();
        let kinds = ["view", "table", "incremental", "ephemeral"];
        let sandbox = random_graph(|| pick(&mut random, &kinds).to_owned());
        let rows = rows_after(&sandbox, &format!("run --threads {threads}"));
        (rows, sandbox.rows("select table_name, table_type from information_schema.tables"))
    });
    assert_eq!((&few, &many), (&alone, &alone));
}

#[test]
fn a_test_in_a_shared_scan_ends_as_it_does_alone() {
    // A column's name, the values that it may hold, and those that its test accepts.
    let columns: [(&str, &[&str], &str); 11] = [
        ("whole", &["1", "2", "3", "null::int"], "[1, 2]"),
        ("real", &["'nan'::double", "'-nan'::double", "0e0", "-0e0", "null::double"], "[nan, 0]"),
        ("cased", &["'a' collate nocase", "'A' collate nocase", "'b' collate nocase"], "[a]"),
        ("accented", &["'e' collate noaccent", "'é' collate noaccent"], "[e]"),
        ("listed", &["[1]", "[1, null]", "[null::int]", "null::int[]"], "['[1]', '[NULL]']"),
        ("nested", &["{'a': 1}", "{'a': null::int}", "null::struct(a int)"], "['{a: 1}']"),
        ("cased_list", &["['a' collate nocase]", "['A' collate nocase]"], "['[a]']"),
        ("span", &["interval 1 month", "interval 30 day", "interval 1 day"], "['30 days']"),
        ("mistyped", &["1", "2"], "[one]"),
        ("with_null", &["'a'", "'b'", "null::text"], "[a, null]"),
        ("absent", &[], "[1]"),
    ];
    let (mut random, sandbox) = (random(), project(&[]));
    let mut properties = "models:\n".to_owned();
    // One column to a model, or a test that errs would send all the others to run alone.
    for ((name, values, accepted), rows) in columns.iter().flat_map(|each| [(each, 2), (each, 3)]) {
        let selects: Vec<_> = (0..rows)
            .map(|row| match values {
                [] => "select 1 as other".to_owned(),
                _ if rows == 2 => format!("select {} as {name}", values[row]),
                _ => format!("select {} as {name}", pick(&mut random, values)),
            })
            .collect();
        let view = format!("{{{{ config(materialized='view') }}}} {}", selects.join(" union all "));
        sandbox.write(format!("models/{name}_{rows}.sql"), view);
        properties += &format!(
            "- {{name: {name}_{rows}, columns: [{{name: {name}, data_tests: [unique, not_null,
                {{accepted_values: {{arguments: {{values: {accepted}}}}}}}]}}]}}\n"
        );
    }
    sandbox.write("models/all.yml", properties);
    sandbox.run("run").assert_exit(0);
    let scans_and_statuses = || {
        let output = sandbox.run("test --debug").assert_exit(1).output();
        (output.matches(") = count(*)").count(), sandbox.statuses())
    };
    let (scans, together) = scans_and_statuses();
    // A test with a limit is always run by itself.
    sandbox.write("dbt_project.yml", sandbox.read("dbt_project.yml") + "data_tests: {+limit: 999}");
    let (scans_alone, alone) = scans_and_statuses();
    assert_eq!((scans, scans_alone), (2 * columns.len(), 0));
    assert_eq!(together, alone);
}

#[test]
fn whole_numbers_told_apart_by_bits_are_unique_just_when_no_two_are_equal() {
    let mut random = random();
    let values = ["0", "31", "32", "63", "-1", "-32", "-33", "9223372036854775807", "null"];
    let properties =
        "models: [{name: keyed, columns: [{name: id, data_tests: [unique, not_null]}]}]";
    let sandbox = project(&[("models/all.yml", properties)]);
    for _ in 0..10 {
        let rows: Vec<_> = (0..4).map(|_| pick(&mut random, &values).to_string()).collect();
        let listed = rows.join(", ");
        sandbox.write("models/keyed.sql", format!("select unnest([{listed}]::bigint[]) as id"));
        let output = sandbox.run("build --debug").assert_says("bit_or").output();
        let repeats =
            |row: &String| row != "null" && rows.iter().filter(|it| *it == row).count() > 1;
        let passes = sandbox.statuses().contains(&"unique_keyed_id pass".to_owned());
        assert_eq!(passes, !rows.iter().any(repeats), "{listed}");
        // Only a test that does not hold is run again, by itself.
        assert_eq!(output.contains("having"), !passes, "{listed}");
    }
}
