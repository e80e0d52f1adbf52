//! What compiling gives besides SQL: the way from an error to its line, and all that a render read.

use pintail::engine::{Engine, Mode};
use pintail::event::{Event, Observer};
use pintail::graph::Dag;
use pintail::manifest::Ambient;
use pintail::project::Input;
use pintail::run::{self, Request, Task};

use crate::fixture::project;
use crate::parsing::{parse, shop_with};

/// That a build with these files has its error at `place`.
#[track_caller]
fn assert_error_at(place: &str, files: &[(&str, &str)]) {
    let outcome = project(files).run("build");
    let first = outcome.stderr.lines().find_map(|line| line.trim().strip_prefix("--> "));
    assert_eq!(first, Some(place), "{}", outcome.stderr);
}

#[test]
fn of_two_lines_that_are_alike_the_error_is_on_the_one_that_ran() {
    let model = "{% if false %}\nselect nope\n{% else %}\nselect nope\n{% endif %}";
    assert_error_at("models/a.sql:4:8", &[("models/a.sql", model)]);
    assert_error_at("models/a.sql:4:8", &[("models/a.sql", &model.replace('\n', "\r\n"))]);
}

#[test]
fn an_error_is_in_the_macro_that_wrote_it_or_in_the_call_that_passed_it() {
    let macros = ("macros/m.sql", "{% macro twice(x) %}\n2 * {{ x }} + extra\n{% endmacro %}");
    let own = "select\n  {{ twice('id') }} as n from (select 1 as id)";
    assert_error_at("macros/m.sql:2:15", &[macros, ("models/a.sql", own)]);
    project(&[macros, ("models/a.sql", own)]).run("build").assert_says("models/a.sql:2");
    let passed = "select\n  {{ twice('idd') }} as n from (select 1 as id, 2 as extra)";
    assert_error_at("models/a.sql:2:13", &[macros, ("models/a.sql", passed)]);
}

#[test]
fn an_error_is_found_on_either_side_of_an_ephemeral_model() {
    let ephemeral = |column| format!("{{{{ config(materialized='ephemeral') }}}}\nselect {column}");
    let user = |column| format!("with e as (from {{{{ ref('e') }}}})\nselect {column} from e");
    let files = [("models/e.sql", &*ephemeral("nope")), ("models/a.sql", &*user("1"))];
    assert_error_at("models/e.sql:2:8", &files);
    let files = [("models/e.sql", &*ephemeral("1")), ("models/a.sql", &*user("nope"))];
    assert_error_at("models/a.sql:2:8", &files);
}

#[test]
fn an_error_is_found_in_a_hook_and_in_a_query_that_a_template_runs() {
    let hooked = "{{ config(post_hook=[\n'select 1',\n'select 1; select nope']) }}\nselect 1";
    assert_error_at("models/a.sql:3:19", &[("models/a.sql", hooked)]);
    let block = "{% set q %}\nselect nope\n{% endset %}{% do run_query(q) %}select 1";
    assert_error_at("models/a.sql:2:8", &[("models/a.sql", block)]);
    let literal = "select 1\n{% do run_query('select nope') %}";
    assert_error_at("models/a.sql:2:25", &[("models/a.sql", literal)]);
}

#[test]
fn an_error_is_found_through_a_materialization_of_the_project() {
    let own = "{% materialization own, default %}{% call statement('main') %}\n\
        create table {{ this }} as {{ sql }}{% endcall %}{% endmaterialization %}";
    let model = "{{ config(materialized='own') }}\nselect nope";
    assert_error_at("models/a.sql:2:8", &[("macros/own.sql", own), ("models/a.sql", model)]);
}

#[test]
fn an_error_is_found_after_a_comment_in_a_list_and_in_config() {
    let shown = project(&[("models/a.sql", "-- note\nselect\n nope -- why")]).run("show -s a");
    shown.assert_says("models/a.sql:3:2");
    let listed = "{% set all = ['1', 'nope'] %}\nselect {{ all | join(', ') }}";
    assert_error_at("models/a.sql:1:21", &[("models/a.sql", listed)]);
    let header = "{% call set_sql_header(config) %}\nselect nope;\n{% endcall %}select 1";
    assert_error_at("models/a.sql:2:8", &[("models/a.sql", header)]);
}

#[test]
fn a_word_that_a_variable_gave_is_not_blamed_on_a_namesake() {
    let model = "-- was called nope once\nselect {{ var('c') }} from range(1)";
    let outcome = project(&[("models/a.sql", model)]).run("run --vars '{c: nope}'");
    outcome.assert_says("select nope from").assert_says("models/a.sql:2:11");
}

#[test]
fn a_hook_in_yaml_is_blamed_on_the_line_that_failed() {
    let properties = "models:\n- name: a\n  config:\n    post_hook: |\n      \
        create table u as select 1 as amount;\n      select amount\n      from range(1);\n";
    let files = [("models/a.sql", "select 1"), ("models/s.yml", properties)];
    assert_error_at("models/s.yml:6:14", &files);
}

#[test]
fn an_error_in_a_generic_test_also_names_its_declaration() {
    let test = "{% test h(model, column_name) %}from {{ model }} where nope{% endtest %}";
    let properties = "models:\n- name: a\n  columns: [{name: id, data_tests: [h]}]\n";
    project(&[("models/a.sql", "select 1"), ("models/s.yml", properties), ("macros/h.sql", test)])
        .run("build")
        .assert_says("macros/h.sql:1:56")
        .assert_says("models/s.yml:3");
}

#[test]
fn an_ephemeral_model_has_its_file_though_the_model_that_uses_it_fails() {
    let ephemeral = |sql| format!("{{{{ config(materialized='ephemeral') }}}}{sql}");
    let sandbox = project(&[
        ("models/e.sql", &ephemeral("select 1")),
        ("models/f.sql", &ephemeral("select {{ var('unset') }}")),
        ("models/m.sql", "from {{ ref('e') }}, {{ ref('f') }}"),
    ]);
    sandbox.run("run").assert_exit(1);
    assert_eq!(sandbox.shell("cat target/compiled/*/models/e.sql").stdout, "select 1");
}

#[derive(Default)]
struct Log(Vec<String>);

impl Observer for Log {
    fn observe(&mut self, event: &Event) {
        match event {
            Event::Planned { total } => self.0.push(format!("planned {total}")),
            Event::Started(node) => self.0.push(format!("started {}", node.name)),
            Event::Compiled { node, .. } => self.0.push(format!("compiled {}", node.name)),
            Event::Executed { node, .. } => self.0.push(format!("executed {}", node.name)),
            Event::Finished(result) => self.0.push(format!("finished {}", result.node.name)),
            Event::Idle | Event::Staged(_) | Event::Settled { .. } => {}
        }
    }
}

#[test]
fn a_run_tells_its_events_in_order_and_what_each_render_read() {
    let macros = "{% macro outer() %}{{ inner() }}{% endmacro %}\
        {% macro inner() %}{{ var('v', 1) }} as v, '{{ modules.datetime.date.today() }}'{% endmacro %}";
    let model = "select {{ outer() }} as day, '{{ target.name }}{{ env_var('UNSET', '') }}' as t\
        {% do run_query('select 42') %}";
    let parsed = parse(&shop_with(&[("macros/m.sql", macros), ("models/other.sql", model)]));
    let (globals, dag) = (&parsed.globals, Dag::new(&parsed.manifest).unwrap());
    let other = parsed.manifest.id_of("model.shop.other").unwrap();
    let engine = Engine::for_target(&globals.target, Mode::Real, &globals.invocation).unwrap();
    let request = Request::new(&parsed, &dag, Task::Execute, dag.set_of([other]));
    let mut log = Log::default();
    let outcome = run::execute(&request, &engine, &mut log).unwrap();

    assert_eq!(outcome.results[0].message.as_deref(), Some("OK"));
    assert_eq!(
        log.0,
        ["planned 1", "started other", "compiled other", "executed other", "finished other"]
    );
    let reads = &outcome.results[0].compiled.as_ref().unwrap().reads;
    let has = |ids: &[std::sync::Arc<str>], id: &str| ids.iter().any(|known| &**known == id);
    assert!(has(&reads.macros, "macro.shop.inner") && has(&reads.macros, "macro.shop.outer"));
    assert!(!has(&reads.direct_macros, "macro.shop.inner"));
    assert_eq!(reads.inputs, [Input::Var("v".into()), Input::Target, Input::Env("UNSET".into())]);
    assert_eq!(reads.ambient, [Ambient::Clock]);
    let [call] = &reads.database_calls[..] else { panic!("one query was run") };
    assert_eq!((&*call.method, call.arguments[0].as_str()), ("execute", Some("select 42")));
}
