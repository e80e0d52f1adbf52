//! The commonest mistakes, each with its file, line, caret and next step.

use crate::fixture::{profile, project};

/// That a build with these files, beside a model `orders`, says just this on standard error.
#[track_caller]
fn assert_told(files: &[(&str, &str)], expected: &str) {
    let sandbox = project(&[&[("models/orders.sql", "select 1 as id")], files].concat());
    assert_eq!(sandbox.run("build").stderr.trim(), expected.trim());
}

#[test]
fn a_misspelled_ref() {
    assert_told(
        &[("models/a.sql", "select *\nfrom {{ ref('ordrs') }}")],
        "
error: ref('ordrs') names nothing in this project
 --> models/a.sql:2:9
  |
2 | from {{ ref('ordrs') }}
  |         ^^^^^^^^^^^^
  |
  = help: did you mean `orders`?",
    );
}

#[test]
fn a_misspelled_column() {
    assert_told(
        &[(
            "models/a.sql",
            "{{ config(tags='a') }}\n-- idd\nselect 1, idd, 2\nfrom {{ ref('orders') }}",
        )],
        r#"
error: Binder Error: Referenced column "idd" not found in FROM clause!
 --> models/a.sql:3:11
  |
3 | select 1, idd, 2
  |           ^^^
  |
  = Candidate bindings: "id""#,
    );
}

#[test]
fn duckdbs_errors_are_placed_after_tabs_wide_letters_and_headers() {
    let long = format!("select\n'{0}', idd, '{0}'", "é".repeat(200));
    let models = [
        ("select\r\n\t\tidd,\t2\r\n", "2:3"),
        ("select\n'日本語🦆', idd, 2", "2:9"),
        ("{{ config(sql_header='select 1; /* a */') }}\nselect idd, 2", "2:8"),
        ("{{ config(materialized='view') }}\nselect idd, 2", "2:8"),
        (&long, "2:205"),
    ];
    let sandbox = project(&[]);
    for (at, (model, _)) in models.iter().enumerate() {
        sandbox.write(format!("models/m{at}.sql"), model);
    }
    let outcome = sandbox.run("run");
    for (at, (_, place)) in models.iter().enumerate() {
        outcome.assert_says(&format!("--> models/m{at}.sql:{place}\n"));
    }
}

#[test]
fn a_block_that_is_not_closed() {
    assert_told(
        &[("models/a.sql", "select 1\n{% if true %}\n, 2")],
        "
error: this `if` is never closed by `{% endif %}`
 --> models/a.sql:2:1
  |
2 | {% if true %}
  | ^^^^^",
    );
}

#[test]
fn a_mistake_inside_a_macro() {
    assert_told(
        &[
            ("models/a.sql", "select {{ cents(1) }}"),
            ("macros/m.sql", "{% macro cents(x) %}\n{{ x.a.b }}\n{% endmacro %}"),
        ],
        "
error: `x.a` is not defined
 --> macros/m.sql:2:4
  |
2 | {{ x.a.b }}
  |    ^^^
  |
 ::: models/a.sql:1:11
  |
1 | select {{ cents(1) }}
  |           ^^^^^^^^ in `cents`, called from here",
    );
}

#[test]
fn a_misspelled_config() {
    assert_told(
        &[("models/a.sql", "{{ config(materialized='tabel') }}\nselect 1")],
        "
error: there is no materialization `tabel` for DuckDB
 --> models/a.sql:1:11
  |
1 | {{ config(materialized='tabel') }}
  |           ^^^^^^^^^^^^^^^^^^^^
  |
  = help: did you mean `table`?",
    );
}

#[test]
fn jinja_without_quotes_in_yaml() {
    assert_told(
        &[("models/a.yml", "models:\n  - name: orders\n    description: {{ doc('x') }}")],
        "
error: a key must be text, not a list or mapping
 --> models/a.yml:3:19
  |
3 |     description: {{ doc('x') }}
  |                   ^^^^^^^^^^^
  |
  = help: put quotes around a value that starts with Jinja",
    );
}

#[test]
fn a_password_with_braces() {
    assert_told(
        &[("profiles.yml", &profile("password: 'ab{{ cd'"))],
        "
error: this credential is read as Jinja, and has a mistake in it
 --> profiles.yml:7:20
  |
7 |       password: *****
  |                    ^^
  |
  = help: if its braces are a part of it, read it with env_var('DBT_ENV_SECRET_...')",
    );
}
