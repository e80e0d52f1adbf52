//! Draws the headline ratios as bars, in a panel for each peer.

use crate::measure::Outcome;
use crate::report::rounded;
use crate::scenario::Contender;

const WIDTH: usize = 720;
const MARGIN: usize = 20;
const ROW: usize = 24;
const BARS_LEFT: usize = 190;
const LONGEST_BAR: f64 = 460.0;
const PANELS: [(Contender, &str, &str); 2] = [
    (Contender::Dbt, "Times as fast as dbt", "#1f7a8c"),
    (Contender::Duckdb, "Times as fast as the same SQL in DuckDB's shell", "#c98a1b"),
];

pub fn svg(outcomes: &[Outcome]) -> String {
    // A run of a few chosen scenarios still gets a chart.
    let has_headlines = outcomes.iter().any(|outcome| outcome.scenario.is_headline);
    let shown = outcomes.iter().filter(|outcome| outcome.scenario.is_headline || !has_headlines);
    let mut body = String::new();
    let mut height = MARGIN;
    for (peer, title, color) in PANELS {
        let bars: Vec<(&str, f64)> = shown
            .clone()
            .filter_map(|outcome| {
                let (ours, theirs) = outcome.beside(peer)?;
                Some((outcome.scenario.name.as_str(), theirs.seconds / ours.seconds))
            })
            .collect();
        if !bars.is_empty() {
            body += &panel(title, color, &bars, height);
            height += (bars.len() + 1) * ROW + 2 * MARGIN;
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
         viewBox='0 0 {WIDTH} {height}' font-family='sans-serif' font-size='13' fill='#24292f'>\n\
         <title>How fast pintail is beside dbt and DuckDB's shell</title>\n\
         <rect width='{WIDTH}' height='{height}' fill='white'/>\n{body}</svg>\n"
    )
}

fn panel(title: &str, color: &str, bars: &[(&str, f64)], top: usize) -> String {
    let largest = bars.iter().map(|(_, ratio)| *ratio).fold(1.0, f64::max);
    let length = |ratio: f64| (ratio / largest * LONGEST_BAR).ceil() as usize;
    let mut svg = format!(
        "<text x='{MARGIN}' y='{}' font-size='15' font-weight='bold'>{title}</text>\n",
        top + 12
    );
    let (level, bottom) = (BARS_LEFT + length(1.0), top + (bars.len() + 1) * ROW);
    svg += &format!(
        "<path d='M{level} {}V{bottom}' stroke='#8c959f'/>\
         <text x='{level}' y='{}' text-anchor='middle' font-size='11' fill='#57606a'>1×</text>\n",
        top + ROW - 4,
        bottom + 12,
    );
    for (row, (name, ratio)) in bars.iter().enumerate() {
        let (y, width) = (top + (row + 1) * ROW, length(*ratio));
        let (baseline, name_end) = (y + 13, BARS_LEFT - 8);
        svg += &format!(
            "<text x='{name_end}' y='{baseline}' text-anchor='end'>{name}</text>\
             <rect x='{BARS_LEFT}' y='{y}' width='{width}' height='17' fill='{color}'/>\
             <text x='{}' y='{baseline}'>{}×</text>\n",
            level.max(BARS_LEFT + width) + 6,
            rounded(*ratio),
        );
    }
    svg
}
