//! The template language, through the library.
//!
//! A case in `tests/jinja/*.txt` is a template, on lines that begin with `>`, and then after `=` either
//! what Jinja2 3.1 makes of it, as a JSON string, or `error`. In `mistakes.txt` the `=` line is our own
//! message, and after `@` the text that it points at. Templates can call the macros of `macros.sql`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use pintail::diagnostic::{Diagnostic, Place, Result, SourceFile};
use pintail::jinja::{self, Args, Host, Interpreter, Macro, Object, Template, Value, limits};

const RECORDED: [&str; 6] = [
    include_str!("../jinja/syntax.txt"),
    include_str!("../jinja/scoping.txt"),
    include_str!("../jinja/values.txt"),
    include_str!("../jinja/filters.txt"),
    include_str!("../jinja/modules.txt"),
    include_str!("../jinja/members.txt"),
];
const MACRO_KINDS: &[&str] = &["macro", "materialization", "test", "data_test"];

struct Project {
    macros: HashMap<String, Arc<Macro>>,
    entered: RefCell<Vec<(String, usize)>>,
}

impl Host for Project {
    fn lookup(&self, name: &str) -> Option<Value> {
        Some(match name {
            "modules" => jinja::modules(),
            "relation" => Value::object(Relation),
            "set" => Value::Function(|_, args| jinja::set_of(&args.exactly("set", ["items"])?[0])),
            "zip" => Value::Function(|_, args| jinja::zip(&args.positional)),
            "decimal" => Value::Function(|_, args| {
                Ok(Value::decimal(args.exactly("decimal", ["text"])?[0].need_str()?))
            }),
            "fromjson" => Value::Function(|_, args| {
                jinja::from_json_text(args.exactly("fromjson", ["text"])?[0].need_str()?)
            }),
            "tojson" => Value::Function(|_, args| {
                let [value, sort] = args.or_none("tojson", 1, ["value", "sort_keys"])?;
                jinja::to_json_text(&value, jinja::Keys::sorted_if(sort.is_true())).map(Value::from)
            }),
            "toyaml" => Value::Function(|_, args| {
                let [value, sort] = args.or_none("toyaml", 1, ["value", "sort_keys"])?;
                Ok(jinja::to_yaml_text(&value, jinja::Keys::sorted_if(sort.is_true())).into())
            }),
            "render" => Value::Function(|vm, args| {
                vm.render(&compile(args.exactly("render", ["text"])?[0].need_str()?)?)
                    .map(Value::from)
            }),
            "here" => Value::Function(|vm, _| {
                Ok([vm.place(), vm.outermost_place()].iter().flatten().map(Place::text).collect())
            }),
            _ => Value::Object(self.macros.get(name)?.clone()),
        })
    }

    fn entered(&self, called: &Arc<Macro>, depth: usize) {
        self.entered.borrow_mut().push((called.name.clone(), depth));
    }

    fn names(&self) -> Vec<String> {
        self.macros.keys().cloned().collect()
    }
}

struct Relation;

impl Object for Relation {
    fn type_name(&self) -> &'static str {
        "relation"
    }

    fn item(&self, key: &Value) -> Option<Value> {
        (key.as_str()? == "schema").then(|| "main".into())
    }

    fn items(&self) -> Option<Vec<Value>> {
        Some(vec!["schema".into()])
    }

    fn is_mapping(&self) -> bool {
        true
    }

    fn write_str(&self, out: &mut String) {
        out.push_str("main.orders");
    }
}

fn macros_of(text: &str) -> Result<Vec<Arc<Macro>>> {
    let blocks = jinja::blocks(&SourceFile::new("macros.sql", text), MACRO_KINDS)?;
    blocks.iter().enumerate().map(|(id, block)| Macro::new(block, id)).collect()
}

fn interpreter() -> Interpreter {
    let macros = macros_of(include_str!("../jinja/macros.sql")).unwrap();
    let macros = macros.into_iter().map(|found| (found.name.clone(), found)).collect();
    Interpreter::new(Rc::new(Project { macros, entered: RefCell::default() }))
}

fn compile(text: &str) -> Result<Template> {
    Template::compile(text, &Place::whole(&SourceFile::new("model.sql", text)))
}

pub fn render(text: &str) -> Result<String> {
    interpreter().render(&compile(text)?)
}

/// Each template, with what follows its `=`.
fn cases(file: &str) -> impl Iterator<Item = (String, &str)> {
    file.split("\n\n").map(|case| {
        let (template, expected) =
            case.trim_end().rsplit_once("\n= ").expect("a case has a result");
        let lines: Vec<_> = template.lines().map(|line| line.get(2..).unwrap_or("")).collect();
        (lines.join("\n"), expected)
    })
}

fn check_all(file: &str, outcome: impl Fn(Result<String>) -> String) {
    let wrong: Vec<_> = cases(file)
        .map(|(template, expected)| (render(&template), template, expected))
        .filter(|(result, _, expected)| outcome(result.clone()) != *expected)
        .map(|(result, template, expected)| {
            let got = result.clone().map_or_else(described, |_| outcome(result));
            format!("{template}\n  expected {expected}\n  but got  {got}")
        })
        .collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n\n"));
}

fn described(error: Diagnostic) -> String {
    let hint = error.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
    format!("{}{hint} @ {}", error.message, error.place.as_ref().map_or("", Place::text))
}

/// With the stack that the program gives its threads.
pub fn on_a_large_stack(test: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().stack_size(2 * limits::MAX_STACK_BYTES);
    thread.spawn(test).unwrap().join().unwrap();
}

#[test]
fn templates_render_as_in_jinja2() {
    check_all(&RECORDED.join("\n"), |result| {
        result.map_or("error".to_owned(), |text| serde_json::Value::from(text).to_string())
    });
}

#[test]
fn mistakes_are_named_and_pointed_at() {
    on_a_large_stack(|| {
        check_all(include_str!("../jinja/mistakes.txt"), |result| result.unwrap_or_else(described));
    });
}

#[test]
fn an_error_shows_the_chain_of_calls() {
    on_a_large_stack(|| {
        let chain = |text| {
            let error = render(text).unwrap_err();
            let links = error.related.iter().map(|(label, place)| format!("{place} {label}"));
            std::iter::once(error.place.as_ref().unwrap().to_string())
                .chain(links)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            chain("select\n{{ outer() }}"),
            [
                "macros.sql:27",
                "macros.sql:24 in `inner`, called from here",
                "model.sql:2 in `outer`, called from here"
            ]
        );
        assert_eq!(chain("{{ ping() }}").len(), 3);
    });
}

#[test]
fn depth_without_end_is_refused_or_survived() {
    on_a_large_stack(|| {
        let refusal = |text: String| render(&text).unwrap_err().message.clone();
        let many = |piece: &str| piece.repeat(50_000);
        assert!(refusal(format!("{{{{ {} }}}}", many("("))).contains("brackets are nested"));
        assert!(refusal(many("{% if x %}")).contains("blocks are nested"));
        assert!(refusal(format!("{{% if x %}}{}", many("{% elif x %}"))).contains("branches"));
        for link in ["not ", "-", "1 + ", "x if x else "] {
            assert!(refusal(format!("{{{{ {}1 }}}}", many(link))).contains("parts"));
            let longest = link.repeat(limits::MAX_CHAIN / link.split(' ').count() - 1);
            render(&format!("{{{{ {longest}1 }}}}")).unwrap();
        }
        let tall = format!("{}again()", "not ".repeat(limits::MAX_CHAIN - 10));
        let recursion =
            format!("{{% macro again() %}}{{{{ {tall} }}}}{{% endmacro %}}{{{{ again() }}}}");
        assert!(refusal(recursion).contains("macro calls are nested"));
    });
    for wrapped in ["[ns.v]", "(ns.v,)", "{1: ns.v}", "namespace(v=ns.v)", "(ns.v,).count"] {
        let nest =
            format!("{{% for _ in range(20000) %}}{{% set ns.v = {wrapped} %}}{{% endfor %}}");
        let text = render(&format!("{{% set ns = namespace(v=0) %}}{nest}{{{{ ns.v }}}}")).unwrap();
        assert!(text.len() < 10_000, "{wrapped}");
    }
}

#[test]
fn native_rendering_gives_values() {
    let native = |text| interpreter().render_native(&compile(text).unwrap());
    for (text, expected) in [
        ("{{ [1, none] }}\n", "[1, None]"),
        ("{{ '1' }}", "'1'"),
        ("{{ 1 }}{{ 2 }}", "'12'"),
        ("{% if true %}{{ 1 + 1 }}{% endif %}", "2"),
        ("{{ 'False' | as_bool }}", "False"),
        ("{{ 'a' if 'false' | as_bool else 'b' }}", "'b'"),
        ("{{ '1.50' | as_number }}", "1.5"),
        ("{{ \"{'a': [-1, True]}\" | as_native }}", "{'a': [-1, True]}"),
        ("{{ 'a + b' | as_native }}", "'a + b'"),
        ("{{ 1 | as_text }}", "'1'"),
        ("12", "'12'"),
    ] {
        assert_eq!(native(text).unwrap().repr(), expected, "{text}");
    }
    assert_eq!(
        native("{{ 'maybe' | as_bool }}").unwrap_err().message,
        "cannot convert 'maybe' to true or false"
    );
}

#[test]
fn lenient_rendering_passes_over_what_is_undefined() {
    let template = compile("<{{ a.b['c'](1).d[1:] }}{{ 'x'.nope() }}{{ a(**b) }}>").unwrap();
    assert_eq!(interpreter().lenient(true).render(&template).unwrap(), "<>");
}

#[test]
fn the_host_is_told_where_calls_stand() {
    let mut vm = interpreter();
    let text = "{% macro m() %}{{ here(pair(1)) }}{% endmacro %}{{ m() }} {{ render('{{ flatten([[]]) }}') }}";
    assert_eq!(vm.render(&compile(text).unwrap()).unwrap(), "['here(pair(1))', 'm()'] []");
    let project = vm.host::<Project>().unwrap();
    let expected =
        [("pair", 0), ("flatten", 0), ("flatten", 1)].map(|(name, depth)| (name.to_owned(), depth));
    assert_eq!(*project.entered.borrow(), expected);
    let pair = project.lookup("pair").unwrap();
    assert_eq!(vm.call(&pair, Args::of([1.into()]).with("b", "x")).unwrap().repr(), "[1, 'x']");
}

#[test]
fn a_generators_error_is_never_lost() {
    for used in ["g | length", "'' ~ g", "[g]", "toyaml(g)", "g | list"] {
        let error = render(&format!("{{% set g = [1] | map('nope') %}}{{{{ {used} }}}}"));
        assert_eq!(error.unwrap_err().message, "there is no filter named `nope`", "{used}");
    }
}

#[test]
fn a_cancelled_render_ends() {
    struct Cancelled;
    impl Host for Cancelled {
        fn lookup(&self, name: &str) -> Option<Value> {
            (name == "modules").then(jinja::modules)
        }

        fn is_cancelled(&self) -> bool {
            true
        }
    }
    for text in [
        "{% for _ in range(10**6) %}{% endfor %}",
        "{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(20) }}",
        "{{ -1 in modules.itertools.count() }}",
    ] {
        let rendered = Interpreter::new(Rc::new(Cancelled)).render(&compile(text).unwrap());
        assert_eq!(rendered.unwrap_err().message, "interrupted", "{text}");
    }
}

#[test]
fn an_object_can_be_a_mapping() {
    let text = "{{ relation }} {{ relation.schema }} {{ relation.get('x', 1) }} {{ dict(relation) }} {{ relation | tojson }}";
    assert_eq!(
        render(text).unwrap(),
        r#"main.orders main 1 {'schema': 'main'} {"schema": "main"}"#
    );
}

#[test]
fn line_endings_are_normalised() {
    assert_eq!(render("a\r\n{{ 'b\r\nc' }}\r\n").unwrap(), "a\nb\nc");
    assert_eq!(render("a\r\nb\r\n").unwrap(), "a\nb");
}

#[test]
fn blocks_become_macros_with_dbts_names() {
    let macros = macros_of(
        "it's {# {% macro no() %} #}{% raw %}{% macro no() %}{% endraw %}
        {% test positive(model, column_name) %}{{ '{% endtest %}' }}{% endtest %}
        {%- materialization view, adapter='duckdb', supported_languages=['sql', 'python'] -%} v {%- endmaterialization %}
        {% materialization table, default %}{% endmaterialization %}",
    )
    .unwrap();
    let names: Vec<_> = macros.iter().map(|found| found.name.as_str()).collect();
    assert_eq!(
        names,
        ["test_positive", "materialization_view_duckdb", "materialization_table_default"]
    );
    assert_eq!(macros[0].parameters().unwrap(), ["model", "column_name"]);
    assert_eq!(macros[1].supported_languages().unwrap(), ["sql", "python"]);
    assert_eq!(
        interpreter().call(&Value::Object(macros[1].clone()), Args::default()).unwrap(),
        "v".into()
    );

    let docs = SourceFile::new("docs.md", "{% docs a -%}\n text \n{% enddocs %}");
    assert_eq!(jinja::blocks(&docs, &["docs"]).unwrap()[0].body.text(), "text \n");
    for (text, message) in [
        ("{% macro a() %}{% macro b() %}", "this `macro` is never closed by `{% endmacro %}`"),
        ("{% if x %}{% macro a() %}", "a `macro` cannot be defined inside `if`"),
        (
            "{% macro a() %}{% for x in y %}{% endmacro %}",
            "this `for` is never closed by `{% endfor %}`",
        ),
    ] {
        assert_eq!(macros_of(text).unwrap_err().message, message);
    }
}

#[test]
fn calls_and_comparisons_are_found_without_running() {
    let text = "{% do log('x') %}{{ config(tags=['a'], n=(1 + 2) | int > 1) }}{% if x %}{{ dbt.f(ref('m', y)) }}{% endif %}";
    let calls = compile(text).unwrap().calls();
    let places: Vec<_> = calls.iter().map(|call| call.place.text()).collect();
    assert_eq!(
        places,
        [
            "log('x')",
            "config(tags=['a'], n=(1 + 2) | int > 1)",
            "dbt.f(ref('m', y))",
            "ref('m', y)"
        ]
    );
    let named: Vec<_> =
        calls[1].named.iter().map(|(_, value, place)| (value.is_some(), place.text())).collect();
    assert_eq!(named, [(true, "['a']"), (false, "(1 + 2) | int > 1")]);
    assert_eq!(
        (calls[2].callee.as_str(), &calls[3].positional[..]),
        ("dbt.f", &[Some("m".into()), None][..])
    );

    let text = "{{ 'a' == t.name or t.name | lower not in ('b', 'c') or {'d': 1}[t.name.lower()] or u == 'e' }}";
    let found = compile(text).unwrap().compared_literals("t.name");
    let found: Vec<_> = found.iter().map(|(_, place, folded)| (place.text(), *folded)).collect();
    assert_eq!(found, [("'a'", false), ("'b'", true), ("'c'", true), ("'d'", true)]);
}

/// The places of the last `word` that a template writes, each as its offset and its text.
fn places_of(template: &str, word: &str) -> Vec<String> {
    let mut vm = interpreter().keep_source_maps();
    let (text, map) = vm.render_mapped(&compile(template).unwrap()).unwrap();
    let start = text.rfind(word).unwrap();
    let places = map.places_of(start..start + word.len());
    places.iter().map(|place| format!("{} {}", place.range().start, place.text())).collect()
}

#[test]
fn literal_text_maps_to_its_own_bytes() {
    for template in [
        "a word\n",
        "a\r\n\r\né word\r\n",
        "{% do 1 %}{{ 1, 2 }}{# word #}\r\n\r\n word",
        "{% if true -%} \n word \n {%- endif %}",
        "{% for x in 'ab' %}{{ x }}word{% endfor %}",
        "{% raw -%}  {{ word }} {% endraw %}",
    ] {
        let offset = template.rfind("word").unwrap();
        assert_eq!(places_of(template, "word"), [format!("{offset} word")], "{template}");
    }
}

#[test]
fn an_expression_maps_to_the_text_that_it_passes_on() {
    let mapped = |call: &str| {
        places_of(&format!("{{% macro m(x) %}}  a {{{{ x }}}} word {{% endmacro %}}{call}"), "word")
    };
    assert_eq!(mapped("{{ m(1) }}"), ["28 word", "50 m(1)"]);
    assert_eq!(mapped("{{ m(1) | trim | string }}"), ["28 word", "50 m(1) | trim | string"]);
    assert_eq!(mapped("{{ m(1) | lower }}"), ["50 m(1) | lower"]);
    assert_eq!(mapped("{% set s %}{{ m(1) }}{% endset %}{{ s }}"), ["28 word", "61 m(1)", "83 s"]);
    assert_eq!(
        places_of(
            "{% macro m() %}({{ caller() }}){% endmacro %}{% call m() %}word{% endcall %}",
            "word"
        ),
        ["59 word", "19 caller()", "53 m()"]
    );
}

#[test]
fn a_macros_text_has_a_map_only_when_asked() {
    let definition = macros_of("{% macro m() %}select 1{% endmacro %}").unwrap().remove(0);
    let place = |mut vm: Interpreter| {
        let text = vm.call(&Value::Object(definition.clone()), Args::default()).unwrap();
        Some(vm.source_map_of(&text)?.place_of(7..8)?.range())
    };
    assert_eq!(place(interpreter().keep_source_maps()), Some(22..23));
    assert_eq!(place(interpreter()), None);
}

#[test]
fn a_text_that_wraps_itself_has_a_map_of_bounded_depth() {
    let template = "{% set n = namespace(s='word') %}{% for _ in range(20000) %}\
        {% set n.s %}{{ n.s }}{% endset %}{% endfor %}{{ n.s }}";
    on_a_large_stack(move || {
        assert!(places_of(template, "word").len() <= limits::MAX_CALL_DEPTH + 1);
    });
}

#[test]
fn damaged_templates_never_panic() {
    on_a_large_stack(|| {
        let templates: Vec<_> =
            RECORDED.into_iter().flat_map(cases).map(|(template, _)| template).collect();
        let mut random = fastrand::Rng::with_seed(7);
        let mut vm = interpreter();
        for _ in 0..3000 {
            let [mut text, donor] =
                [(); 2].map(|()| random.choice(&templates).unwrap().chars().collect::<Vec<_>>());
            let [gap, graft] = [&text, &donor].map(|chars| {
                let start = random.usize(..chars.len());
                start..chars.len().min(start + random.usize(..6))
            });
            text.splice(gap, donor[graft].iter().copied());
            let text: String = text.into_iter().collect();
            let _ = macros_of(&text);
            if let Err(error) = compile(&text).and_then(|template| vm.render(&template)) {
                assert!(error.place.is_some(), "{text}");
            }
        }
    });
}
