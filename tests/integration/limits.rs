//! Past a stated limit comes a refusal that names it, within a cap on memory and time.

use crate::fixture::project;

#[track_caller]
fn assert_refused(file: &str, text: &str, arguments: &str, words: &str) {
    let sandbox = project(&[("models/a.sql", "select 1"), (file, text)]);
    let capped = format!("ulimit -d 3000000 -t 60; RAYON_NUM_THREADS=2 exec $0 {arguments}");
    sandbox.shell(&capped).assert_exit(2).assert_one_error(words);
}

#[track_caller]
fn assert_model_refused(text: &str, words: &str) {
    assert_refused("models/a.sql", text, "parse", words);
}

#[test]
fn jinja_nesting_is_limited() {
    let around = |open: &str, close: &str| open.repeat(50_000) + "1" + &close.repeat(50_000);
    assert_model_refused(&format!("{{{{ {} }}}}", around("(", ")")), "48");
    assert_model_refused(&around("{% if x %}", "{% endif %}"), "48");
    assert_model_refused(&format!("{{{{ {} }}}}", around("1 + ", "")), "2000");
    assert_model_refused("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "500");
}

#[test]
fn a_templates_steps_and_output_are_limited() {
    assert_model_refused("{{ 'x' * 10**12 }}", "128 MB");
    assert_model_refused("{% for _ in range(999) %}{{ 'x' * 10**6 }}{% endfor %}", "128 MB");
    assert_model_refused("{{ range(10**12) | list }}", "2000000");
    let endless = "{% for _ in range(10**6) %}{% set text = 'x' * 10**7 %}{% endfor %}";
    assert_model_refused(endless, "100000000 steps");
}

#[test]
fn a_templates_memory_is_limited() {
    let kept =
        "{% set all = [] %}{% for n in range(99) %}{% do all.append('x' * 10**8) %}{% endfor %}";
    assert_model_refused(kept, "1024 MB of memory");
    let lists =
        "{% set all = [] %}{% for n in range(99) %}{% do all.append([n] * 10**6) %}{% endfor %}";
    assert_model_refused(lists, "1024 MB of memory");
    for copied in ["all | map('upper') | list", "all | sort", "config(meta={'all': all})"] {
        let text = format!("{{% set all = ['x' * 10**8] * 99 %}}{{{{ {copied} }}}}");
        assert_model_refused(&text, "1024 MB of memory");
    }
}

#[test]
fn an_integers_size_is_limited() {
    assert_model_refused("{{ 7 ** 1000000000 }}", "too large");
    assert_model_refused("{{ ('9' * 1000000) | int }}", "32768 bits");
}

#[test]
fn yaml_nesting_and_aliases_are_limited() {
    let refused = |text: &str, words| assert_refused("models/a.yml", text, "parse", words);
    refused(&"- ".repeat(50_000), "limit of 200 levels");
    refused(&"[".repeat(50_000), "limit");
    let multiplied = |first: &str, levels: usize| {
        let level = |at| format!("a{}: &a{0} [{}]\n", at + 1, format!("*a{at}, ").repeat(10));
        let levels_text: String = (0..levels).map(level).collect();
        format!("a0: &a0 {first}\n{levels_text}models: [{{name: a, meta: {{a: *a{levels}}}}}]")
    };
    refused(&multiplied("x", 12), "limit of 1000000 values");
    refused(&multiplied(&"x".repeat(100_000), 5), "limit of 1000000 values");
}

#[test]
fn selectors_that_refer_to_each_other_are_limited() {
    let refused =
        |text: &str, words| assert_refused("selectors.yml", text, "list --selector s0", words);
    let doubling = |levels: usize, last: &str| {
        let level = |at| {
            let next = format!("{{method: selector, value: s{}}}", at + 1);
            format!("- {{name: s{at}, definition: {{union: [{next}, {next}]}}}}\n")
        };
        let levels_text: String = (0..levels).map(level).collect();
        format!("selectors:\n{levels_text}- {{name: s{levels}, definition: {last}}}")
    };
    refused(&doubling(1, "{method: selector, value: s0}"), "limit of 250 levels");
    refused(&doubling(40, "a"), "limit of 100000 criteria");
    refused(&doubling(14, &"a ".repeat(10_000)), "limit of 100000 criteria");
}
