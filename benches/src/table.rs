//! The table of results, in Markdown, printed as its rows come.

use crate::measure::Scale;

/// What our figure is held to.
#[derive(Clone, Copy)]
pub enum Target {
    /// At most this multiple of the alternative's.
    RatioAtMost(f64),
    /// At least this multiple of the alternative's.
    RatioAtLeast(f64),
    /// At most this, in the row's unit.
    AtMost(f64),
    /// Nothing: the row is there to explain the others.
    None,
}

/// One comparison.
pub struct Row<'a> {
    pub work: &'a str,
    pub unit: &'a str,
    pub ours: f64,
    pub beside: Option<(&'a str, f64)>,
    pub target: Target,
}

pub struct Table {
    scale: Scale,
    load_before: String,
    met: usize,
    missed: usize,
}

impl Table {
    pub fn begin(scale: Scale) -> Self {
        println!("| Work | unwedge | Beside | Its figure | Ratio | Target | Result |");
        println!("|---|--:|---|--:|--:|---|---|");
        Self { scale, load_before: load(), met: 0, missed: 0 }
    }

    pub fn add(&mut self, Row { work, unit, ours, beside, target }: Row<'_>) {
        let amount = |value| format!("{} {unit}", figure(value)).trim_end().to_owned();
        let ratio = beside.map_or(f64::NAN, |(_, theirs)| ours / theirs);
        let (target, met) = match target {
            Target::RatioAtMost(most) => (format!("≤ {}x", figure(most)), Some(ratio <= most)),
            Target::RatioAtLeast(least) => (format!("≥ {}x", figure(least)), Some(ratio >= least)),
            Target::AtMost(most) => (format!("≤ {}", amount(most)), Some(ours <= most)),
            Target::None => (String::new(), None),
        };
        let result = match met.filter(|_| self.scale == Scale::Full) {
            Some(true) => {
                self.met += 1;
                "met"
            }
            Some(false) => {
                self.missed += 1;
                "**missed**"
            }
            None => "",
        };
        let beside = beside.map_or(" | |".to_owned(), |(name, theirs)| {
            format!("{name} | {} | {}x", amount(theirs), figure(ratio))
        });
        println!("| {work} | {} | {beside} | {target} | {result} |", amount(ours));
    }

    pub fn end(self) {
        match self.scale {
            Scale::Full => println!("\n{} targets met, {} missed.", self.met, self.missed),
            Scale::Quick => {
                println!("\nA quick run does a hundredth of the work, and judges nothing.")
            }
        }
        println!("Load average: {} before, {} after.", self.load_before, load());
    }
}

/// Three significant digits, or all those before the point.
fn figure(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 9.0) as usize;
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

fn load() -> String {
    let averages = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    averages.split_whitespace().next().unwrap_or("unknown").to_owned()
}
