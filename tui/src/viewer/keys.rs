//! What the user can ask for, and the keys that ask. The hint bar and the help are drawn from these tables.

use super::screen::Screen;
use Action::*;
use ratatui::crossterm::event::KeyCode::{self, Char};
use ratatui::crossterm::event::{KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Quit,
    Interrupt,
    Help,
    Back,
    Search,
    NextMatch,
    PreviousMatch,
    Show(Screen),
    NextScreen,
    PreviousScreen,
    NextRun,
    PreviousRun,
    ShowRun(usize),
    NextPart,
    PreviousPart,
    /// Takes the selection to another screen.
    FollowTo(Screen),
    Open,
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    First,
    Last,
    Select(usize),
    SelectTransfer(usize),
    More,
    Less,
    Reset,
    FarLeft,
    FarRight,
    Awaited,
    Verdict,
    Play,
    NextFinding,
    PreviousFinding,
    Sort,
    SortBy(usize),
    Reverse,
    NextFile,
    PreviousFile,
    ShowFile(usize),
}

pub struct Binding {
    pub label: &'static str,
    /// For the hint bar; empty for a key that only the help lists.
    pub hint: &'static str,
    pub help: &'static str,
    pub keys: &'static [(KeyCode, Action)],
}

const fn bind(
    label: &'static str,
    hint: &'static str,
    help: &'static str,
    keys: &'static [(KeyCode, Action)],
) -> Binding {
    Binding { label, hint, help, keys }
}

const VERTICAL: &[(KeyCode, Action)] = &[(KeyCode::Up, Up), (KeyCode::Down, Down), (Char('k'), Up), (Char('j'), Down)];
const HORIZONTAL: &[(KeyCode, Action)] =
    &[(KeyCode::Left, Left), (KeyCode::Right, Right), (Char('h'), Left), (Char('l'), Right)];
const FAR: &[(KeyCode, Action)] = &[(Char('H'), FarLeft), (Char('L'), FarRight)];
const AMOUNT: &[(KeyCode, Action)] = &[(Char('+'), More), (Char('='), More), (Char('-'), Less), (Char('_'), Less)];
const ENTER: &[(KeyCode, Action)] = &[(KeyCode::Enter, Open)];
const SLASH: &[(KeyCode, Action)] = &[(Char('/'), Search)];

const SELECT: Binding = bind("↑↓", "select", "select a row", VERTICAL);
const FILTER: Binding = bind("/", "filter", "show only the rows that match", SLASH);
const SORT: Binding =
    bind("s S", "sort", "sort by the next column, reverse the order", &[(Char('s'), Sort), (Char('S'), Reverse)]);
const TIMELINE: Binding =
    bind("t", "timeline", "show the selection in the timeline", &[(Char('t'), FollowTo(Screen::Timeline))]);
const REPLAY: Binding = bind("r", "replay", "replay from the selection", &[(Char('r'), FollowTo(Screen::Replay))]);
const CODE: Binding = bind("c", "code", "show the selection's source line", &[(Char('c'), FollowTo(Screen::Source))]);
const FINDING: Binding = bind(
    "f F",
    "finding",
    "jump to the next or previous finding",
    &[(Char('f'), NextFinding), (Char('F'), PreviousFinding)],
);
const RESET: Binding = bind("0", "all", "show the whole run", &[(Char('0'), Reset)]);
const PAN: Binding = bind("H L", "pan", "pan; also Shift with ←→, or drag", FAR);
const ZOOM: Binding = bind("+ -", "zoom", "zoom in and out; also the wheel", AMOUNT);

pub const RUNS: Binding = bind("[ ]", "run", "previous or next run", &[(Char(']'), NextRun), (Char('['), PreviousRun)]);

pub const PARTS: Binding =
    bind("{ }", "part", "previous or next part of a long run", &[(Char('}'), NextPart), (Char('{'), PreviousPart)]);

/// These work on every screen that does not bind the same key.
pub const EVERYWHERE: &[Binding] = &[
    bind(
        "Tab",
        "screen",
        "next screen; Shift-Tab goes back, 1 to 9 pick one",
        &[(KeyCode::Tab, NextScreen), (KeyCode::BackTab, PreviousScreen)],
    ),
    bind("hjkl", "", "the same as the arrows", &[]),
    bind(
        "g G",
        "",
        "first, last; PgUp and PgDn move by a page",
        &[
            (Char('g'), First),
            (Char('G'), Last),
            (KeyCode::Home, First),
            (KeyCode::End, Last),
            (KeyCode::PageUp, PageUp),
            (KeyCode::PageDown, PageDown),
        ],
    ),
    bind(
        "/ n N",
        "",
        "search, next match, previous match",
        &[(Char('/'), Search), (Char('n'), NextMatch), (Char('N'), PreviousMatch)],
    ),
    bind("Esc", "", "clear the search, or go back", &[(KeyCode::Esc, Back), (KeyCode::Backspace, Back)]),
    bind("?", "help", "this help", &[(Char('?'), Help), (KeyCode::F(1), Help)]),
    bind("q", "quit", "quit", &[(Char('q'), Quit)]),
];

/// The most useful first, because the hint bar drops the last.
pub fn of(screen: Screen) -> &'static [Binding] {
    const OPEN: Binding = bind("Enter", "open", "open the region or the finding", ENTER);
    const SOURCE: Binding = bind("Enter", "code", "show the source line", ENTER);
    const SCROLL: Binding = bind("↑↓", "scroll", "scroll the output", VERTICAL);
    match screen {
        Screen::Overview => &[SELECT, OPEN, TIMELINE, CODE, REPLAY],
        Screen::Timeline => {
            const {
                &[
                    bind("←→", "event", "select the previous or next event", HORIZONTAL),
                    bind("↑↓", "lane", "select a lane", VERTICAL),
                    ZOOM,
                    bind("Enter", "fit", "zoom to the selected event", ENTER),
                    RESET,
                    PAN,
                    CODE,
                    REPLAY,
                    bind("w", "", "select what the wait was waiting for", &[(Char('w'), Awaited)]),
                    FINDING,
                ]
            }
        }
        Screen::Replay => {
            const {
                &[
                    bind("Space", "play", "play or pause", &[(Char(' '), Play)]),
                    bind("←→", "step", "step back or forward by one event", HORIZONTAL),
                    bind("+ -", "speed", "play faster or slower", AMOUNT),
                    FINDING,
                    bind("H L", "directive", "step to the previous or next directive", FAR),
                    bind("↑↓", "table", "scroll the present table", VERTICAL),
                    TIMELINE,
                    CODE,
                ]
            }
        }
        Screen::Regions => &[SELECT, SOURCE, TIMELINE, SORT, FILTER, REPLAY, CODE],
        Screen::Variables => {
            const {
                &[
                    SELECT,
                    bind("←→", "transfer", "select one of its transfers", HORIZONTAL),
                    TIMELINE,
                    SORT,
                    FILTER,
                    SOURCE,
                    REPLAY,
                    CODE,
                ]
            }
        }
        Screen::Source => {
            const {
                &[
                    bind("↑↓", "line", "select a line", VERTICAL),
                    bind("←→", "directive", "jump to the previous or next directive that ran", HORIZONTAL),
                    bind("< >", "file", "previous or next file", &[(Char('>'), NextFile), (Char('<'), PreviousFile)]),
                    bind("/", "search", "search all the files", SLASH),
                    bind("Enter", "open", "open the line's finding or region", ENTER),
                    TIMELINE,
                    REPLAY,
                    FINDING,
                    bind("H L", "", "scroll sideways", FAR),
                ]
            }
        }
        Screen::Findings => {
            const {
                &[
                    SELECT,
                    SOURCE,
                    REPLAY,
                    TIMELINE,
                    bind("←→", "scroll", "scroll the explanation", HORIZONTAL),
                    FILTER,
                    CODE,
                ]
            }
        }
        Screen::Compare => {
            const {
                &[
                    bind("↑↓", "region", "select a region", VERTICAL),
                    bind("Enter", "open", "open the region in the current run", ENTER),
                    ZOOM,
                    bind("←→", "pan", "pan the timelines", HORIZONTAL),
                    bind("v", "", "show all of a long verdict, or its start", &[(Char('v'), Verdict)]),
                    RESET,
                    CODE,
                    TIMELINE,
                ]
            }
        }
        Screen::Calls => {
            const {
                &[
                    SELECT,
                    bind("←→", "up, over", "go to the parent, or past the row's children", HORIZONTAL),
                    bind(
                        "S",
                        "turn",
                        "show the tree top-down or bottom-up",
                        &[(Char('S'), Reverse), (Char('s'), Reverse)],
                    ),
                    SOURCE,
                    TIMELINE,
                    REPLAY,
                    CODE,
                ]
            }
        }
        Screen::Output => &[SCROLL],
    }
}

pub fn action(screen: Screen, key: KeyEvent) -> Option<Action> {
    let code = match (key.code, key.modifiers) {
        (Char('f' | 'd'), KeyModifiers::CONTROL) => KeyCode::PageDown,
        (Char('b' | 'u'), KeyModifiers::CONTROL) => KeyCode::PageUp,
        (KeyCode::Left, KeyModifiers::SHIFT) => Char('H'),
        (KeyCode::Right, KeyModifiers::SHIFT) => Char('L'),
        (_, KeyModifiers::CONTROL | KeyModifiers::ALT) => return None,
        (code, _) => code,
    };
    let keys = of(screen).iter().chain(EVERYWHERE).chain([&RUNS, &PARTS]).flat_map(|binding| binding.keys);
    keys.copied().find(|&(bound, _)| bound == code).map(|(_, action)| action)
}
