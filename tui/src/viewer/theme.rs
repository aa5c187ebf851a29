//! Every colour and symbol, and what becomes of them on a plainer terminal.
//!
//! Screens draw with all of them, and [`Theme::adapt`] then rewrites the frame. The colours are mid-tones that read on
//! light and dark backgrounds, the background is never set, and each colour comes with a symbol or a word.

use super::index::Activity;
use accscope_trace::Severity;
use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};

const GREEN: Color = Color::Indexed(35);
const BLUE: Color = Color::Indexed(33);
const PURPLE: Color = Color::Indexed(134);
const ORANGE: Color = Color::Indexed(172);
const RED: Color = Color::Indexed(167);
const TEAL: Color = Color::Indexed(37);
const SLATE: Color = Color::Indexed(67);
const GREY: Color = Color::Indexed(244);

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().add_modifier(Modifier::BOLD);
pub const FAINT: Style = Style::new().fg(GREY);
pub const ACCENT: Style = Style::new().fg(TEAL);
pub const HEADING: Style = ACCENT.add_modifier(Modifier::BOLD);
pub const FILLED: Style = Style::new().add_modifier(Modifier::REVERSED);
pub const SELECTED: Style = Style::new().fg(Color::Reset).add_modifier(Modifier::REVERSED);
pub const MATCH: Style = STRONG.add_modifier(Modifier::UNDERLINED);
pub const GOOD: Style = Style::new().fg(GREEN);
pub const BAD: Style = Style::new().fg(RED);
pub const CAUTION: Style = Style::new().fg(ORANGE);

pub const TIME: Style = Style::new().fg(GREEN);
pub const BYTES: Style = Style::new().fg(BLUE);
pub const MEMORY: Style = Style::new().fg(SLATE);
pub const HEAP: Style = Style::new().fg(ORANGE);
pub const SCRATCH: Style = Style::new().fg(TEAL);

pub const DIRECTIVE: Style = Style::new().fg(ORANGE).add_modifier(Modifier::BOLD);
pub const KEYWORD: Style = Style::new().fg(BLUE);
pub const LITERAL: Style = Style::new().fg(PURPLE);
pub const COMMENT: Style = FAINT;

/// A cell filled from the left, and from the bottom, in eighths.
pub const WIDTHS: [&str; 9] = [" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"];
pub const HEIGHTS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

pub fn activity(activity: Activity) -> (&'static str, Style) {
    let (symbol, color) = match activity {
        Activity::Kernel => ("█", GREEN),
        Activity::Upload => ("▲", BLUE),
        Activity::Download => ("▼", PURPLE),
        Activity::Wait => ("░", GREY),
        Activity::Allocation => ("◆", ORANGE),
        Activity::Other => ("○", TEAL),
        Activity::Region => ("▬", SLATE),
    };
    (symbol, Style::new().fg(color))
}

pub fn severity(severity: Severity) -> (&'static str, Style) {
    match severity {
        Severity::Error => ("✗", BAD.add_modifier(Modifier::BOLD)),
        Severity::Warning => ("!", CAUTION.add_modifier(Modifier::BOLD)),
        Severity::Note => ("i", ACCENT),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Palette {
    None,
    Basic,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Theme {
    pub palette: Palette,
    pub unicode: bool,
}

impl Theme {
    pub const FULL: Theme = Theme { palette: Palette::Full, unicode: true };

    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Theme {
        let set = |name: &str| variable(name).filter(|value| !value.is_empty());
        let terminal = set("TERM").unwrap_or_default();
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set).unwrap_or_default().to_lowercase();
        let palette = if set("NO_COLOR").is_some() || terminal.starts_with("vt") {
            Palette::None
        } else if terminal.contains("256") || set("COLORTERM").is_some() {
            Palette::Full
        } else {
            Palette::Basic
        };
        Theme { palette, unicode: locale.replace('-', "").contains("utf8") && terminal != "linux" }
    }

    pub fn adapt(self, buffer: &mut Buffer) {
        if self == Theme::FULL {
            return;
        }
        for cell in &mut buffer.content {
            if !self.unicode && !cell.symbol().is_ascii() {
                cell.set_char(cell.symbol().chars().next().map_or('?', ascii));
            }
            if self.palette != Palette::Full && cell.fg == GREY {
                cell.modifier.insert(Modifier::DIM);
            }
            cell.fg = match (self.palette, cell.fg) {
                (Palette::Full, color) => color,
                (Palette::Basic, GREEN) => Color::Green,
                (Palette::Basic, BLUE) => Color::LightBlue,
                (Palette::Basic, PURPLE) => Color::Magenta,
                (Palette::Basic, ORANGE) => Color::Yellow,
                (Palette::Basic, RED) => Color::Red,
                (Palette::Basic, TEAL | SLATE) => Color::Cyan,
                _ => Color::Reset,
            };
        }
    }
}

fn ascii(symbol: char) -> char {
    match symbol {
        '█' | '▉' | '▊' | '▋' | '▇' | '▆' => '#',
        '▬' | '━' | '▅' | '▄' | '▌' => '=',
        '▍' | '▎' | '▏' | '│' | '┃' | '┊' => '|',
        '▁' | '▂' => '_',
        '▃' | '─' | '┄' | '–' | '−' => '-',
        '▲' | '↑' => '^',
        '▴' => '\'',
        '▾' => ',',
        '▼' | '↓' => 'v',
        '◀' | '←' => '<',
        '▶' | '→' | '›' => '>',
        '░' | '·' => '.',
        '◆' | '●' => '*',
        '○' => 'o',
        '✗' | '×' => 'x',
        '…' => '~',
        'µ' => 'u',
        '✓' | '┬' | '┌' | '┐' | '└' | '┘' => '+',
        _ => '?',
    }
}

#[test]
fn the_environment_picks_the_theme() {
    let detect = |pairs: &[(&str, &str)]| {
        let theme = Theme::detect(|name| pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned()));
        (theme.palette, theme.unicode)
    };
    let (term, lang) = (("TERM", "xterm-256color"), ("LANG", "en_GB.UTF-8"));
    assert_eq!(detect(&[term, lang, ("NO_COLOR", "")]), (Palette::Full, true));
    assert_eq!(detect(&[term, lang, ("NO_COLOR", "1")]), (Palette::None, true));
    assert_eq!(detect(&[("TERM", "screen"), lang, ("LC_ALL", "C")]), (Palette::Basic, false));
}
