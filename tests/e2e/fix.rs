//! `accscope fix`: patches that a run proves, and no change where none can be.

use crate::harness::{Folder, program};
use std::fs;

fn folder_with(name: &str) -> (Folder, Vec<u8>) {
    let (folder, text) = (Folder::new(), fs::read(program(&format!("fix/{name}"))).unwrap());
    folder.write(name, &text);
    (folder, text)
}

fn added_lines(diff: &str) -> Vec<&str> {
    diff.lines()
        .filter(|line| !line.starts_with("+++"))
        .filter_map(|line| line.strip_prefix('+'))
        .map(str::trim)
        .collect()
}

#[test]
fn defects_that_hide_one_another_are_mended_together_and_the_source_is_left_alone() {
    let (folder, text) = folder_with("three_defects.c");
    let output = folder.accscope(&["fix", "three_defects.c"]).succeeds();
    let expected = [
        "#pragma acc enter data copyin(heights[0:n + 1])",
        "#pragma acc parallel loop present(heights[0:n + 1]) copy(tally) reduction(+:tally)",
        "#pragma acc update self(heights[0:n + 1])",
        "#pragma acc exit data delete(heights[0:n + 1])",
    ];
    assert_eq!(added_lines(&output.stdout), expected, "{}", output.stderr);
    assert!(output.stderr.contains("this input only"), "{}", output.stderr);
    assert_eq!((fs::read(folder.path("three_defects.c")).unwrap(), folder.names().len()), (text, 1));
}

#[test]
fn a_data_region_is_hoisted_into_the_caller_in_the_files_own_form_and_encoding() {
    let (folder, text) = folder_with("time_loop.f");
    let saved = |text: &str| [b"C     Gr\xF6\xDFe\r\n", text.replace('\n', "\r\n").as_bytes()].concat();
    let text = String::from_utf8(text).unwrap();
    folder.write("time_loop.f", saved(&text));
    let output = folder.accscope(&["fix", "time_loop.f", "--write"]).succeeds();
    let hoisted = text
        .replace("      DO 20", "C$ACC DATA COPY(FIELD)\n      DO 20")
        .replace("      PRINT", "C$ACC END DATA\n      PRINT");
    assert!(fs::read(folder.path("time_loop.f")).unwrap() == saved(&hoisted), "{}{}", output.stdout, output.stderr);
    assert!(output.stderr.contains("11.4 MiB before, 391 KiB after"), "{}", output.stderr);
}

#[test]
fn a_temporary_moves_from_the_heap_to_private() {
    let output = folder_with("temporary.c").0.accscope(&["fix", "temporary.c"]).succeeds();
    assert!(
        added_lines(&output.stdout).contains(&"#pragma acc parallel loop private(column[0:depth])"),
        "{}",
        output.stderr
    );
}

#[test]
fn with_nothing_to_prove_it_against_there_is_no_patch() {
    let changes = [
        ("tally[0]);", "(int)getpid());", "varies from run to run"),
        ("printf(\"%d %d\\n\", ", "exit(!heights[n]), (", "prints nothing"),
        ("  int n", "#ifndef _OPENACC\n#error\n#endif\n  int n", "does not build without OpenACC"),
    ];
    for (old, new, cause) in changes {
        let (folder, _) = folder_with("three_defects.c");
        folder.replace("three_defects.c", old, new);
        folder.replace("three_defects.c", "<stdlib.h>", "<stdlib.h>\n#include <unistd.h>");
        let text = fs::read(folder.path("three_defects.c")).unwrap();
        let output = folder.accscope(&["fix", "three_defects.c", "--write"]);
        assert!(output.code == Some(2) && output.stderr.contains(cause), "{cause}: {}", output.stderr);
        assert_eq!((output.stdout.as_str(), fs::read(folder.path("three_defects.c")).unwrap()), ("", text));
    }
}

#[test]
fn a_project_that_prints_the_time_is_mended_against_its_result_file() {
    let folder = Folder::new();
    let text = "#include <stdio.h>\n#include <time.h>\nint main(void) {\n  int a[99];\n#pragma acc enter data create(a)\n\
        #pragma acc parallel loop\n  for (int i = 0; i < 99; i++) a[i] = i;\n  fprintf(fopen(\"out\", \"w\"), \"%d\", a[7]);\n\
        #pragma acc exit data delete(a)\n  printf(\"%ld\", time(0));\n}\n";
    folder.write("main.c", text);
    folder.write("Makefile", "main:\n");
    folder.write("expected", "7");
    folder.write(
        "scenario.toml",
        "build = ['make']\nprogram = 'main'\nexpect.files = { out = 'expected' }\n[strategy.only]\n",
    );
    let output = folder.accscope(&["fix", ".", "--write"]).succeeds();
    assert_eq!(added_lines(&output.stdout), ["#pragma acc update self(a)"], "{}", output.stderr);
    assert_eq!(folder.names().len(), 4);
    folder.accscope(&["check", "."]).succeeds();
}
