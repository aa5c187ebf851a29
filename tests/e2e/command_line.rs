//! Help, completions, `doctor`, and the commands that the manual gives.

use crate::harness::{BINARY, Folder, Output, repository};
use std::path::Path;

fn commands(folder: &Folder) -> Vec<String> {
    let help = folder.accscope(&["--help"]).succeeds().stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help").map(String::from).collect()
}

#[test]
fn every_command_has_help_with_examples_a_completion_and_a_place_in_the_manual() {
    let folder = Folder::new();
    let manual = std::fs::read_to_string(repository("docs/commands.md")).unwrap();
    let completions = folder.accscope(&["completions", "bash"]).succeeds().stdout;
    let commands = commands(&folder);
    assert!(commands.len() >= 10, "{commands:?}");
    for command in commands {
        let help = folder.accscope(&[&command, "--help"]).succeeds().stdout;
        let examples = help.split_once("Examples:").unwrap_or_else(|| panic!("{help}")).1;
        assert!(examples.contains(&format!("accscope {command}")), "{help}");
        assert!(completions.contains(&format!("accscope,{command})")), "{command}");
        assert!(manual.contains(&format!("`{command}")), "{command}");
    }
    folder.write("completions", completions);
    Output::of(folder.command("bash").arg("completions")).succeeds();
}

#[test]
fn a_closed_pipe_is_quiet() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Output::of(Folder::new().command(BINARY).args(["completions", "zsh"]).stdout(writer)).stderr, "");
}

fn with_a_trace() -> Folder {
    let folder = Folder::new();
    let trace = std::fs::read(repository("traces/sim/time-loop/data-region.acctrace")).unwrap();
    folder.write("a.acctrace", &trace);
    folder.write("cut.acctrace", &trace[..40]);
    folder.write("a.c", "int main(void) { return 0; }");
    folder.write("scenario.toml", "sources = ['a.c']");
    folder
}

#[test]
fn a_full_disk_under_either_stream_is_an_error_and_no_panic() {
    let (folder, full) = (with_a_trace(), || std::fs::File::create("/dev/full").unwrap());
    for args in ["report a.acctrace", "compare a.acctrace a.acctrace", "check .", "doctor", "completions zsh"] {
        let output = Output::of(folder.command(BINARY).args(args.split(' ')).stdout(full()));
        assert_eq!(output.code, Some(2), "{args}: {}", output.stderr);
        assert!(output.stderr.starts_with("accscope: cannot write to standard output: No space"), "{}", output.stderr);
    }
    for (args, code) in [("report absent", 2), ("export a.acctrace --to nvtxt", 0)] {
        assert_eq!(Output::of(folder.command(BINARY).args(args.split(' ')).stderr(full())).code, Some(code), "{args}");
    }
}

#[test]
fn slips_are_named_before_any_work_is_done() {
    let folder = with_a_trace();
    Output::of(folder.command("mkfifo").arg("pipe")).succeeds();
    let before = folder.names();
    let cases = [
        ("report cut.acctrace", "cut.acctrace is cut short or damaged at its very start"),
        ("view pipe", "it is a pipe"),
        ("export a.acctrace --to perfetto -o -", "does not stand for standard output"),
        ("compare a.acctrace --vary pool=on --vary pool=off", "`pool` is varied twice"),
        ("compare a.acctrace a.acctrace -DFAST", "need the program's source"),
        ("compare absent.c --vary machine=h100,h300", "h300"),
        ("check a.c", "a.c is not a scenario"),
        ("check . --timeout=-1", "a positive number of seconds"),
        ("check . --junit absent/results.xml", "cannot write absent/results.xml"),
    ];
    for (args, words) in cases {
        let output = Output::of(folder.command(BINARY).args(args.split(' ')));
        assert!(output.code == Some(2) && output.stdout.is_empty() && output.stderr.contains(words), "{output:?}");
    }
    assert_eq!(folder.names(), before);
}

#[test]
fn doctor_passes_here_and_gives_the_fix_where_compilers_are_missing() {
    let folder = Folder::new();
    let healthy = folder.accscope(&["doctor"]).succeeds().stdout;
    assert!(healthy.contains("ok       Fortran") && healthy.contains("known to work with GCC 12"), "{healthy}");
    let bare = Output::of(folder.command(BINARY).env("PATH", "").arg("doctor"));
    assert_eq!(bare.code, Some(1));
    assert!(bare.stdout.contains("fix: sudo apt-get install g++ gcc-offload-nvptx"), "{}", bare.stdout);
}

/// The arguments of each line of a code block that starts with `accscope`, up to any comment, pipe or `--`.
fn documented_commands(page: &Path) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(page).unwrap();
    let (mut commands, mut fenced) = (Vec::new(), false);
    for line in text.lines() {
        fenced ^= line.starts_with("```");
        let command = line.trim_start().trim_start_matches("$ ").strip_prefix("accscope ");
        if let Some(command) = command.filter(|_| fenced || line.starts_with("    ")) {
            let words = command.split("  ").next().unwrap().split(' ');
            let words = words.take_while(|word| !["#", "|", ">", "&&", "--", "\\"].contains(word));
            commands.push(words.map(|word| word.trim_matches('\'').to_owned()).collect());
        }
    }
    commands
}

#[test]
fn the_manual_uses_only_options_that_exist() {
    let folder = Folder::new();
    let pages = std::fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    let commands: Vec<_> = pages.flat_map(|page| documented_commands(&page)).collect();
    assert!(commands.len() >= 5);
    commands.iter().for_each(|words| assert_options_exist(&folder, words));
}

/// Arguments are read in order, so a wrong one is reported before the help is shown.
fn assert_options_exist(folder: &Folder, words: &[String]) {
    if !["cc", "c++", "fc"].contains(&words[0].as_str()) {
        let output = Output::of(folder.command(BINARY).args(words).arg("--help"));
        assert_eq!(output.code, Some(0), "{words:?}: {}", output.stderr);
    }
}

/// Commands on files in the repository are run. The rest stand for the reader's own files, or need a GPU.
#[test]
fn the_readmes_commands_work() {
    let readme = std::fs::read_to_string(repository("README.md")).unwrap();
    assert!(readme.contains("./setup.sh demo") && readme.contains("./setup.sh test"));
    let folder = Folder::new();
    for name in ["scenarios", "traces"] {
        std::os::unix::fs::symlink(repository(name), folder.path(name)).unwrap();
    }
    let is_bundled = |word: &String| word.starts_with("scenarios/") || word.starts_with("traces/");
    let (bundled, others): (Vec<_>, Vec<_>) =
        documented_commands(&repository("README.md")).into_iter().partition(|words| words.iter().any(is_bundled));
    assert!(!bundled.is_empty());
    for line in bundled.iter().map(|words| format!("accscope {}", words.join(" "))) {
        // Status 1 may be a program that shows a defect; 2 is a command that could not be carried out.
        let output = Output::of(folder.command("bash").args(["-c", &line]));
        let is_fine = output.code == Some(0) || (output.code == Some(1) && output.stderr.contains("error["));
        assert!(is_fine, "{line}: {}", output.stderr);
    }
    others.iter().for_each(|words| assert_options_exist(&folder, words));
}
