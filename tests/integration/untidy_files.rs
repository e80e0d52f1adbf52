//! Files as people save them give the clean file's result, or a message that names the cause.

use crate::fixture::{PROJECT, profile, project};
use crate::sandbox::{Outcome, Sandbox};

const CLEAN: &str = "id,name,day,ok\n1,Zoë,2024-01-31,true\n2,\"Smith, J\",2024-02-01,false\n";

/// Loads each as the seed `s0`, `s1` and so on, in one run.
fn seeded<T: AsRef<[u8]>>(files: impl IntoIterator<Item = T>) -> (Sandbox, Outcome) {
    let sandbox = project(&[("dbt_project.yml", "name: shop\nprofile: shop")]);
    for (at, text) in files.into_iter().enumerate() {
        sandbox.write(format!("seeds/s{at}.csv"), text);
    }
    let outcome = sandbox.run("seed");
    (sandbox, outcome)
}

fn typed_rows(sandbox: &Sandbox, at: usize) -> Vec<String> {
    sandbox.rows(&format!("select *, typeof(columns(*)) from s{at}"))
}

fn as_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

fn as_utf16(text: &str) -> Vec<u8> {
    as_on_windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn untidy_seeds_give_the_clean_rows() {
    let files = [
        CLEAN.to_owned(),
        as_on_windows(CLEAN),
        as_on_windows(&CLEAN.replace("id", "\"id\"").replace("\n2", "\n 2")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replacen('\n', "\r\n", 1),
        CLEAN.replace('\n', "\n\n"),
        format!("\n{CLEAN}  \n"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace(",2024", ", 2024").replace(",true", ", true"),
        CLEAN.replace("1,Z", "1\u{a0},Z"),
    ];
    let (sandbox, outcome) = seeded(&files);
    outcome.assert_exit(0);
    for (at, file) in files.iter().enumerate() {
        assert_eq!(typed_rows(&sandbox, at), typed_rows(&sandbox, 0), "{file:?}");
    }
    assert_eq!(sandbox.rows("select name from s0"), ["Smith, J", "Zoë"]);
}

#[test]
fn seeds_that_cannot_be_read_are_refused_with_the_line_and_the_cause() {
    let files: [(&[u8], &str); 11] = [
        (b"a;b\n1;2\n", "1: the header is separated by semicolons"),
        (b"sep=;\na;b\n", "1: this `sep=` line is a spreadsheet's note"),
        (b"Orders,,\na,b,c\n", "1: the first line is a title"),
        (b"Orders\na,b\n1,2\n", "2: this row has 2 values, and the header has 1 column"),
        (b"a,b\n1,2\n3\n", "3: this row has 1 value"),
        (b"a,b\n1,Zo\xeb\n", "2: this line is not UTF-8 text"),
        (b"a,b\n1,\"open\n2,b\n", "2: a value that opens with a double quote is never closed"),
        (b"a,b\n1,a \"b\"\n2,\"open\n3,c\n", "3: a value that opens with a double quote is never"),
        (b"a,b\n1,'a'\n2,\"open\n3,c\n", "3: a value that opens with a double quote is never"),
        (b"a,b\n1,\"5\" nail\n", "2: a value that opens with a double quote goes on"),
        (b"a,b\n1,\"open\n2,\"b\"\n", "2: a value that opens with a double quote goes on"),
    ];
    let (sandbox, outcome) = seeded(files.map(|(file, _)| file));
    for (at, (_, cause)) in files.iter().enumerate() {
        outcome.assert_exit(1).assert_says(&format!("error: seeds/s{at}.csv:{cause}"));
    }
    assert_eq!(sandbox.rows("select count(*) from duckdb_tables()"), ["0"]);
}

#[test]
fn no_value_of_a_seed_changes_in_silence() {
    let values = [
        ("12345678901", "12345678901 | BIGINT", ""),
        ("123456789012345678901", "123456789012345678901 | HUGEINT", ""),
        ("0.12345678901234567891", "0.12345678901234567891 | DECIMAL(38,20)", "more digits"),
        ("1e-400", "1e-400 | VARCHAR", "more digits"),
        ("12%", "12% | VARCHAR", "`12%` is not spelled as a plain number"),
        ("\"1.234,5\"", "1.234,5 | VARCHAR", "`1.234,5` is not spelled as a plain number"),
        ("01/02/2024", "01/02/2024 | VARCHAR", "`01/02/2024` is not spelled"),
        ("007", "7 | INTEGER", "`007` loses its leading zeros"),
        ("2024-01-31T10:00:00Z", "2024-01-31 10:00:00 | TIMESTAMP", ""),
        ("2024-01-31T10:00:00+02:00", "2024-01-31 10:00:00 | TIMESTAMP", "loses its offset"),
        ("2024-01-31T10:00:00.1000009", "2024-01-31 10:00:00.1 | TIMESTAMP", "its nanoseconds"),
        ("'x'", "x | VARCHAR", "the single quotes of `'x'`"),
    ];
    let (sandbox, outcome) = seeded(values.map(|(value, ..)| format!("code\n{value}\n")));
    let output = outcome.assert_exit(0).assert_says("`column_types: {code: varchar}`").output();
    for (at, (_, loaded, warning)) in values.into_iter().enumerate() {
        assert_eq!(typed_rows(&sandbox, at), [loaded]);
        let start = format!("warning: seeds/s{at}.csv");
        let said = output.lines().find(|line| line.starts_with(&start)).unwrap_or_default();
        assert!(
            said.contains(warning) && said.is_empty() == warning.is_empty(),
            "{loaded}: {said}"
        );
    }
}

#[test]
fn a_type_that_shows_only_in_the_last_row_counts() {
    let file = |last: &str| format!("n\n{}{last}\n", "1\n".repeat(99_999));
    let (sandbox, outcome) = seeded([file("2.5"), file("x")]);
    outcome.assert_exit(0);
    assert_eq!(sandbox.rows("select count(*), max(n) from s0"), ["100000 | 2.5"]);
    assert_eq!(sandbox.rows("select count(*), max(n) from s1"), ["100000 | x"]);
}

#[test]
fn a_seeds_old_table_does_not_change_its_new_values() {
    let (sandbox, _) = seeded(["code\n007\n", "n\n1\n"]);
    sandbox.write("seeds/s1.csv", "n\n1.5\n");
    let typed = "seeds: [{name: s0, config: {column_types: {code: text}}}]";
    sandbox.write("seeds/seeds.yml", typed);
    sandbox.run("seed").assert_exit(0);
    assert_eq!(sandbox.rows("from s0, s1"), ["007 | 1.5"]);
}

#[test]
fn project_files_may_be_saved_as_on_windows() {
    let files = [
        ("dbt_project.yml", format!("{PROJECT}vars:\n  city: Zürich\n")),
        ("profiles.yml", profile("path: dev.duckdb")),
        ("models/my café/a.sql", "-- é\nselect '{{ var('city') }}' as city, 'a\nb' as two".into()),
        ("models/a.yml", "models:\n  - name: a\n    config:\n      alias: b\n".into()),
    ];
    let spellings: [fn(&str) -> Vec<u8>; 2] = [|text| as_on_windows(text).into(), as_utf16];
    for saved in spellings {
        let mut sandbox = Sandbox::new(&[]);
        files.iter().for_each(|(path, text)| sandbox.write(format!("a b/{path}"), saved(text)));
        sandbox.change_dir("a b").unwrap();
        sandbox.run("run").assert_exit(0);
        assert_eq!(sandbox.rows("from b"), ["Zürich | a\\nb"]);
    }
}

#[test]
fn seeds_larger_than_duckdbs_buffer_load_whole() {
    const ROWS: usize = 300_000;
    let file = |note: &str| {
        let rows: String =
            (0..ROWS).map(|id| format!("{id},{note}{}\"\n", "x".repeat(110))).collect();
        format!("id,note\n{rows}")
    };
    let (sandbox, outcome) = seeded([file("\""), file("\"1,\n2,")]);
    outcome.assert_exit(0);
    for seed in ["s0", "s1"] {
        let whole =
            sandbox.rows(&format!("select count(distinct id) from {seed} where note like '%xx'"));
        assert_eq!(whole, [ROWS.to_string()]);
    }
}

#[test]
fn a_declared_iso_date_is_not_read_in_the_spelling_of_another_column() {
    let sandbox = crate::fixture::project(&[
        ("dbt_project.yml", "{name: shop, profile: shop, seeds: {+column_types: {day: date}}}"),
        ("seeds/a.csv", "code,day\n01/02/2024,2024-01-13\n13/02/2024,2024-02-03\n"),
    ]);
    sandbox.run("seed").assert_exit(0);
    assert_eq!(sandbox.rows("from a"), ["01/02/2024 | 2024-01-13", "13/02/2024 | 2024-02-03"]);
}

#[test]
fn one_impossible_date_among_sound_ones_makes_the_column_text() {
    let columns = [
        ("2024-02-28", "2024-02-29", "DATE"),
        ("2023-02-28", "2023-02-29", "VARCHAR"),
        ("2024-01-01 00:00:00", "2024-12-31 23:59:59", "TIMESTAMP"),
        ("2024-01-01 00:00:00", "2024-01-01 25:00:00", "VARCHAR"),
        ("2024-01-01 00:00:00", "2024-13-01 00:00:00", "VARCHAR"),
    ];
    let (sandbox, outcome) =
        seeded(columns.map(|(first, next, _)| format!("t\n{first}\n{next}\n")));
    outcome.assert_exit(0);
    for (at, (.., data_type)) in columns.iter().enumerate() {
        assert_eq!(sandbox.rows(&format!("select distinct typeof(t) from s{at}")), [*data_type]);
    }
}
