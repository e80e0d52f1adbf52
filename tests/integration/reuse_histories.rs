//! Whatever happens to a project and its database, a build with reuse leaves what a plain one does.

use std::fs;
use std::time::Duration;

use duckdb::AccessMode;
use fastrand::Rng;

use crate::database::Database;
use crate::fixture::{DATABASE, number_from_env, project};
use crate::sandbox::Sandbox;

const MODELS: usize = 6;
const STEPS: usize = 3;
const SET_UP: &str = "create table feed as select range::int as id, range::int as n from range(4);
    create table rates as from feed; create view lookup as from rates; create macro fee(x) as x + 1";
const PROPERTIES: &str = "sources: [{name: raw, schema: main, tables: [{name: feed}]}]";
/// Each has the ids 0 to 3, so that an incremental model's rows do not depend on its past.
const INPUTS: [&str; 6] = [
    "{{ source('raw', 'feed') }}",
    "{{ ref('prices') }}",
    "rates",
    "main.lookup",
    "'data/one.csv'",
    "(select id, sum(n)::int as n from read_csv('drop/*.csv') group by id)",
];

/// Two copies of a project. Edits and loads reach both, and mishaps only the one that reuses.
struct History {
    random: Rng,
    reusing: Sandbox,
    plain: Sandbox,
    /// Every text that each model has had.
    versions: Vec<Vec<String>>,
    story: Vec<String>,
}

impl History {
    fn new(seed: u64) -> History {
        let copy = || project(&[("models/sources.yml", PROPERTIES)]);
        let mut history = History {
            random: Rng::with_seed(seed),
            reusing: copy(),
            plain: copy(),
            versions: vec![Vec::new(); MODELS],
            story: vec![format!("PINTAIL_TEST_SEED={seed}")],
        };
        history.load(SET_UP.into());
        ["seeds/prices.csv", "data/one.csv", "drop/0.csv"]
            .iter()
            .for_each(|path| history.write_rows(path));
        (0..MODELS).for_each(|model| history.rewrite(model));
        let tested = |model| {
            format!(
                "- {{name: m{model}, columns: [{{name: n, data_tests: [not_null, unique]}}]}}\n"
            )
        };
        history.write(
            "models/tests.yml",
            format!("models:\n{}", (0..MODELS).map(tested).collect::<String>()),
        );
        history.set_variable();
        history
    }

    fn write(&mut self, path: &str, text: String) {
        self.story.push(format!("write {path}: {text}"));
        [&self.reusing, &self.plain].iter().for_each(|copy| copy.write(path, &text));
    }

    fn load(&mut self, sql: String) {
        [&self.reusing, &self.plain].iter().for_each(|copy| copy.execute(&sql));
        self.story.push(sql);
    }

    fn pick<'p>(&mut self, among: &[&'p str]) -> &'p str {
        among[self.random.usize(..among.len())]
    }

    /// Always of one length, so that a file's size tells nothing.
    fn write_rows(&mut self, path: &str) {
        let rows: String = (0..4).map(|id| format!("{id},{}\n", self.random.u8(2..4))).collect();
        self.write(path, format!("id,n\n{rows}"));
    }

    fn set_variable(&mut self) {
        let text = format!(
            "{{name: shop, profile: shop, vars: {{step: {}}}, data_tests: {{+severity: warn}}}}",
            self.random.u8(..2)
        );
        self.write("dbt_project.yml", text);
    }

    fn input(&mut self, model: usize) -> String {
        match model > 0 && self.random.u8(..3) > 0 {
            true => format!("{{{{ ref('m{}') }}}}", self.random.usize(..model)),
            false => self.pick(&INPUTS).to_owned(),
        }
    }

    fn rewrite(&mut self, model: usize) {
        let config = self.pick(&[
            "materialized='table'",
            "materialized='table'",
            "materialized='view'",
            "materialized='view'",
            "materialized='ephemeral'",
            "materialized='incremental', unique_key='id'",
            "materialized='external'",
            "materialized='table', post_hook='update {{ this }} set n = n + (select max(n) from rates)'",
        ]);
        let value = self.pick(&[
            "a.n",
            "a.n + 0",
            "a.n + b.n",
            "a.n % 2",
            "fee(a.n)",
            "nullif(a.n, b.n)",
            "b.n + {{ var('step') }}",
        ]);
        let (a, b) = (self.input(model), self.input(model));
        let text = format!(
            "{{{{ config({config}) }}}} select a.id::int as id, ({value})::int as n from {a} a join {b} b on a.id = b.id"
        );
        self.versions[model].push(text.clone());
        self.write(&format!("models/m{model}.sql"), text);
    }

    fn change(&mut self) {
        let model = self.random.usize(..MODELS);
        let (table, number) = (self.pick(&["feed", "rates"]), self.random.u8(..3));
        match self.random.u8(..11) {
            0 | 1 => self.rewrite(model),
            2 => {
                let earlier = self.random.choice(&self.versions[model]).unwrap();
                self.write(
                    &format!("models/m{model}.sql"),
                    format!("{earlier}\n-- note {number}\n"),
                );
            }
            3 => self.load(format!("update {table} set n = {number} where id = 1")),
            4 => self.load(format!("update {table} set id = 3 - id")),
            5 => self
                .load(format!("create or replace table {table} as from {table} order by n desc")),
            6 => self.load(format!(
                "create or replace view lookup as select id, n + {number} as n from {table}"
            )),
            7 => self.load(format!("create or replace macro fee(x) as x + {number}")),
            8 => self.set_variable(),
            _ => {
                let path =
                    self.pick(&["seeds/prices.csv", "data/one.csv", "drop/0.csv", "drop/1.csv"]);
                self.write_rows(path);
            }
        }
    }

    fn mishap(&mut self) {
        let model = self.random.usize(..MODELS);
        match self.random.u8(..8) {
            0 | 1 => self.tamper(model),
            2 => self.run_ignoring_failure(format!("run --select m{model}")),
            3 => self.run_ignoring_failure(format!("build --reuse --select m{model}+")),
            4 => self.run_ignoring_failure(format!("run --empty --full-refresh --select m{model}")),
            5 => {
                self.story.push("remove target/".into());
                fs::remove_dir_all(self.reusing.path("target")).ok();
            }
            _ => {
                let (command, delay) =
                    (self.pick(&["build", "build --reuse"]), self.random.u64(20..200));
                self.story.push(format!("kill `{command}` after {delay} ms"));
                let running = self.reusing.spawn(command);
                std::thread::sleep(Duration::from_millis(delay));
                drop(running);
            }
        }
    }

    fn run_ignoring_failure(&mut self, command: String) {
        self.reusing.run(&command);
        self.story.push(command);
    }

    /// A statement that does not suit the relation's kind fails, and changes nothing.
    fn tamper(&mut self, model: usize) {
        let sql = self.pick(&[
            "update @ set n = 99 where id = 2",
            "update @ set id = 3 - id",
            "delete from @ where id = 0",
            "drop table @",
            "create or replace view @ as from feed",
        ]);
        let sql = sql.replace('@', &format!("m{model}"));
        let database = Database::open(&self.reusing.path(DATABASE), AccessMode::ReadWrite).unwrap();
        if database.execute(&sql).is_err() {
            fs::remove_file(self.reusing.path(format!("m{model}.parquet"))).ok();
        }
        self.story.push(format!("tamper: {sql}"));
    }

    /// Gives how many nodes were reused.
    fn build_and_compare(&mut self) -> usize {
        self.story.push("build".into());
        let story = self.story.join("\n");
        let plain = self.plain.spawn("build");
        for outcome in [self.reusing.run("build --reuse"), plain.finish().unwrap()] {
            assert_eq!(outcome.code, 0, "{story}\n{}", outcome.output());
        }
        let (statuses, expected) = (self.reusing.statuses(), self.plain.statuses());
        let as_if_built: Vec<_> =
            statuses.iter().map(|line| line.replace(" reused", " success")).collect();
        assert_eq!(as_if_built, expected, "{story}");
        let built = expected.iter().filter_map(|line| line.strip_suffix(" success"));
        let queries: Vec<_> =
            built.map(|name| format!("select '{name}', id, n from {name}")).collect();
        let everything = queries.join(" union all ");
        assert_eq!(self.reusing.rows(&everything), self.plain.rows(&everything), "{story}");
        statuses.iter().filter(|line| line.ends_with(" reused")).count()
    }
}

#[test]
fn a_build_with_reuse_leaves_what_a_plain_build_does() {
    let (first, count) =
        (number_from_env("PINTAIL_TEST_SEED", 1), number_from_env("PINTAIL_TEST_HISTORIES", 4));
    let mut reused = 0;
    for seed in first..first + count {
        let mut history = History::new(seed);
        history.reusing.run("build --reuse").assert_exit(0);
        for _ in 0..STEPS {
            for _ in 0..history.random.u8(1..4) {
                if history.random.u8(..3) > 0 { history.change() } else { history.mishap() }
            }
            reused += history.build_and_compare();
        }
    }
    assert!(reused as u64 > count, "only {reused} nodes were reused, so little was shown");
    println!("{count} histories, in which {reused} nodes were reused");
}
