//! Random templates give the text that Jinja2 gives, or an error.
//!
//! `PINTAIL_TEST_SEED` picks the templates, and `PINTAIL_TEST_TEMPLATES` says how many.

use std::collections::HashMap;

use fastrand::Rng;

use crate::fixture::number_from_env;
use crate::jinja::{on_a_large_stack, render};
use crate::sandbox::Sandbox;

const DEEPEST: usize = 4;

/// Each rule's choices.
struct Grammar(HashMap<&'static str, Vec<&'static str>>);

impl Grammar {
    fn read(text: &'static str) -> Grammar {
        let rule = |section: &'static str| {
            let (name, lines) = section.split_once('\n').expect("a rule has choices");
            let lines = lines.lines().filter(|line| !line.is_empty());
            (name, lines.flat_map(|line| line.split(" ¦ ")).collect())
        };
        Grammar(text.split("\n@").skip(1).map(rule).collect())
    }

    fn draw(&self, rule: &str, depth: usize, random: &mut Rng) -> String {
        let may_be_drawn = |choice: &&&str| depth > 0 || !choice.contains('«');
        let choices: Vec<_> = self.0[rule].iter().filter(may_be_drawn).collect();
        let mut rest = *random.choice(choices).expect("a rule has a choice that ends");
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once('«') {
            let (inner, after) = after.split_once('»').expect("a rule's name is closed");
            text = text + before + &self.draw(inner, depth - 1, random);
            rest = after;
        }
        text + rest
    }
}

/// `None` where Jinja2 fails.
fn rendered_by_jinja2(templates: &[String]) -> Vec<Option<String>> {
    let sandbox = Sandbox::new(&[
        ("reference.py", include_str!("../jinja/reference.py")),
        ("templates.json", &serde_json::to_string(templates).unwrap()),
    ]);
    sandbox.shell("python3 reference.py < templates.json > texts.json").assert_exit(0);
    serde_json::from_str(&sandbox.read("texts.json")).unwrap()
}

#[test]
fn random_templates_give_jinja2s_text_or_an_error() {
    on_a_large_stack(|| {
        let grammar = Grammar::read(include_str!("../jinja/grammar.txt"));
        let mut random = Rng::with_seed(number_from_env("PINTAIL_TEST_SEED", 1));
        let templates: Vec<_> = (0..number_from_env("PINTAIL_TEST_TEMPLATES", 4_000))
            .map(|_| grammar.draw("template", random.usize(2..=DEEPEST), &mut random))
            .collect();
        let (mut agreed, mut refused, mut wrong) = (0, Vec::new(), Vec::new());
        for (template, theirs) in templates.iter().zip(rendered_by_jinja2(&templates)) {
            match (render(template), theirs) {
                // No project that works under dbt has such a template.
                (_, None) => {}
                (Ok(ours), Some(theirs)) if ours == theirs => agreed += 1,
                (Ok(ours), Some(theirs)) => {
                    wrong.push(format!("{template}\n  expected {theirs:?}\n  but got  {ours:?}"))
                }
                (Err(error), Some(_)) => refused.push(format!("{template}\n  {}", error.message)),
            }
        }
        assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), shortest(wrong));
        assert!(refused.len() * 200 < agreed, "too many are refused:\n{}", shortest(refused));
        assert!(agreed * 2 > templates.len(), "only {agreed} render at all");
    });
}

fn shortest(mut reports: Vec<String>) -> String {
    reports.sort_by_key(String::len);
    reports.dedup();
    reports.truncate(40);
    reports.join("\n")
}
