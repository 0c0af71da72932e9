//! A peer's life as one line of blocks.

use std::time::Duration;

use unwedge_driver::Health;

const WIDTH: usize = 64;

/// How a stretch of a peer's life is drawn, and a line about it coloured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shade {
    Waiting,
    Working,
    /// Healthy still, but its last progress is behind it.
    Quiet,
    Busy,
    Convicted,
    Leaving,
    Unknown,
}

impl Shade {
    pub const LEGEND: [(Self, &str); 7] = [
        (Self::Working, "healthy"),
        (Self::Quiet, "silent"),
        (Self::Busy, "busy"),
        (Self::Waiting, "starting or idle"),
        (Self::Convicted, "convicted"),
        (Self::Leaving, "on the ladder"),
        (Self::Unknown, "unknown"),
    ];

    pub fn of(health: Health) -> Self {
        match health {
            Health::Starting | Health::Idle => Self::Waiting,
            Health::Healthy => Self::Working,
            Health::Busy => Self::Busy,
            _ => Self::Convicted,
        }
    }

    pub fn glyph(self) -> &'static str {
        match self {
            Self::Waiting => "·",
            Self::Working => "█",
            Self::Quiet => "░",
            Self::Busy => "▒",
            Self::Convicted => "×",
            Self::Leaving => "↓",
            Self::Unknown => "?",
        }
    }

    pub fn paint(self, text: &str, colour: bool) -> String {
        let code = match self {
            _ if !colour => return text.into(),
            Self::Waiting => 36,
            Self::Working | Self::Quiet => 32,
            Self::Busy => 33,
            Self::Convicted => 31,
            Self::Leaving => 35,
            Self::Unknown => 2,
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }
}

/// Draws stretches that begin at these times, the last of which lasts until `end`.
///
/// It is to scale, except that even the briefest stretch gets a cell while there is room.
pub fn draw(stretches: &[(Duration, Shade)], end: Duration, colour: bool) -> String {
    let start = stretches.first().map_or(end, |(at, _)| *at);
    let span = end.saturating_sub(start).as_secs_f64().max(f64::MIN_POSITIVE);
    let least = usize::from(stretches.len() <= WIDTH);
    let (mut bar, mut drawn) = (String::new(), 0);
    for (index, (_, shade)) in stretches.iter().enumerate() {
        let later = &stretches[index + 1..];
        let to_scale = later.first().map_or(WIDTH, |(until, _)| {
            (until.saturating_sub(start).as_secs_f64() / span * WIDTH as f64).round() as usize
        });
        let until = to_scale.max(drawn + least).min(WIDTH - later.len() * least);
        bar += &shade.paint(&shade.glyph().repeat(until - drawn), colour && until > drawn);
        drawn = until;
    }
    bar
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bar_is_to_scale_but_shows_the_briefest_stretch() {
        let stretches = [(0, Shade::Working), (32, Shade::Quiet), (64, Shade::Convicted)];
        let stretches = stretches.map(|(at, shade)| (Duration::from_secs(at), shade));
        let bar = draw(&stretches, Duration::from_secs(64), false);
        assert_eq!(bar, "█".repeat(32) + &"░".repeat(31) + "×");
    }

    #[test]
    fn a_bar_keeps_its_width_however_many_stretches_it_has() {
        for count in [1, 63, 64, 65, 500] {
            let stretches: Vec<_> =
                (0..count).map(|at| (Duration::from_secs(at), Shade::Busy)).collect();
            for end in [0, count, 100 * count] {
                assert_eq!(
                    draw(&stretches, Duration::from_secs(end), false).chars().count(),
                    WIDTH
                );
            }
        }
    }
}
