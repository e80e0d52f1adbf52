//! Microbatch models: one query for each period, each committed by itself.

use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

use super::materialize::{self, Build, Hooks};
use super::work::Attempt;
use crate::context::{Scope, constant_macro};
use crate::db::RelationKind;
use crate::diagnostic::{Diagnostic, Result};
use crate::invocation::{Period, parse_time};
use crate::manifest::{Batches, NodeResult, Status};
use crate::project::plain_text;

pub fn build(attempt: &mut Attempt) -> Result<NodeResult> {
    let whole = Build::new(&attempt.scope, Hooks::ALL)?;
    let is_incremental = whole.existing()?.is_some_and(|old| old.kind == RelationKind::Table)
        && !whole.is_full_refresh()?;
    let retried = attempt.work.batches.get(&*attempt.node.id);
    let size = Size(attempt.node.config.text("batch_size").unwrap_or("day"));
    let periods = retried
        .map_or_else(|| periods(attempt, size, is_incremental), |failed| Ok(failed.clone()))?;
    let (mut batches, mut first_error, mut rows) = (Batches::default(), None, 0);
    for (at, period) in periods.iter().enumerate() {
        // Without its first batch there may be no table, or still the old one.
        if (first_error.is_some() && batches.successful.is_empty())
            || attempt.session.engine().is_cancelled()
        {
            first_error.get_or_insert_with(|| Diagnostic::error("interrupted"));
            batches.failed.push(*period);
            continue;
        }
        let hooks = Hooks { before: at == 0, after: at + 1 == periods.len() };
        let batch = (size.id(period.start), *period);
        match build_batch(attempt, batch, at > 0 || retried.is_some(), hooks) {
            Ok(changed) => {
                rows += changed.unwrap_or(0);
                batches.successful.push(*period);
            }
            Err(error) => {
                attempt.session.close();
                first_error.get_or_insert(error);
                batches.failed.push(*period);
            }
        }
    }
    let mut result = match first_error {
        None => attempt.built(Some(rows)),
        Some(mut error) => {
            let first =
                batches.failed.first().map(|period| period.start.to_string()).unwrap_or_default();
            error.hint = Some(format!(
                "{} of {} batches were not built, the first from {first}; `pintail retry` runs those",
                batches.failed.len(),
                periods.len()
            ));
            attempt.failure(error)
        }
    };
    if !batches.failed.is_empty() && !batches.successful.is_empty() {
        (result.status, result.is_written) = (Status::PartialSuccess, true);
    }
    result.batches = Some(batches);
    Ok(result)
}

/// A batch that follows another adds to its table even in a full refresh, which the model's own SQL
/// is still told of.
fn build_batch(
    attempt: &mut Attempt,
    batch: (String, Period),
    follows_another: bool,
    hooks: Hooks,
) -> Result<Option<u64>> {
    let [for_model, mut for_table] = [(); 2].map(|()| {
        let mut scope = Scope::running(&attempt.work.runtime, &attempt.session, Some(attempt.node));
        scope.batch = Some(batch.clone());
        scope
    });
    attempt.scope = Arc::new(for_model);
    let compiled = attempt.compile()?;
    if follows_another {
        for_table.stand_ins.push(("should_full_refresh".into(), constant_macro(false.into())));
    }
    attempt.scope = Arc::new(for_table);
    attempt.scope.define_sql(compiled.sql());
    materialize::build(&attempt.scope, hooks)
}

#[derive(Clone, Copy)]
struct Size<'s>(&'s str);

impl Size<'_> {
    fn span(self, count: i64) -> Result<Span, jiff::Error> {
        match self.0 {
            "hour" => Span::new().try_hours(count),
            "day" => Span::new().try_days(count),
            "month" => Span::new().try_months(count),
            _ => Span::new().try_years(count),
        }
    }

    fn start_of(self, instant: Timestamp) -> Result<ZonedDateTime, jiff::Error> {
        let moment = instant.to_zoned_datetime(TimeZone::UTC);
        match self.0 {
            "hour" => moment.start_of_day()?.with().hour(moment.hour()).build(),
            "day" => moment.start_of_day(),
            "month" => moment.first_of_month()?.start_of_day(),
            _ => moment.first_of_year()?.start_of_day(),
        }
    }

    fn id(self, start: Timestamp) -> String {
        let format = [("hour", "%Y%m%dT%H"), ("day", "%Y%m%d"), ("month", "%Y%m")]
            .into_iter()
            .find(|(name, _)| *name == self.0);
        start.strftime(format.map_or("%Y", |(_, format)| format)).to_string()
    }
}

/// The periods asked for, or the latest few, or on a first build all since `begin`.
fn periods(attempt: &Attempt, size: Size, is_incremental: bool) -> Result<Vec<Period>> {
    let (config, invocation) = (&attempt.node.config, &attempt.work.runtime.globals.invocation);
    let begin = parse_time(&plain_text(config.value("begin")))
        .ok_or_else(|| config.error("begin", "`begin` must be a date, such as 2024-01-01"))?;
    let lookback = config.value("lookback").as_i64().unwrap_or(1);
    let list = || {
        let asked = invocation.options.event_time.or(invocation.options.sample);
        let end = asked.map_or(invocation.started, |asked| asked.end);
        let mut start = match asked {
            Some(asked) => size.start_of(asked.start)?,
            None if is_incremental => size.start_of(end)?.checked_sub(size.span(lookback)?)?,
            None => size.start_of(begin)?,
        };
        let mut periods = Vec::new();
        while periods.is_empty() || start.timestamp() < end {
            let next = start.checked_add(size.span(1)?)?;
            periods.push(Period { start: start.timestamp(), end: next.timestamp() });
            start = next;
        }
        Ok(periods)
    };
    list().map_err(|error: jiff::Error| {
        config.error("begin", format!("cannot work out the batches: {error}"))
    })
}
