//! The tutorial, run as it is written.

use crate::harness::*;

/// Each line of a `text` block must be in what the `sh` block before it printed.
#[test]
#[ignore = "needs Python"]
fn the_tutorial_goes_as_it_says() {
    const END_OF_BLOCK: &str = "end of a block";
    let (mut script, mut expected) = (String::from("exec 2>&1\n"), Vec::<Vec<&str>>::new());
    for block in include_str!("../docs/tutorial.md").split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => {
                script += &format!("{commands}echo {END_OF_BLOCK}\n");
                expected.push(Vec::new());
            }
            (_, lines) => expected.last_mut().unwrap().extend(lines.lines()),
        }
    }
    let output = Shell::bare().sh(&script);
    assert_eq!(output.matches(END_OF_BLOCK).count(), expected.len(), "{output}");
    for (printed, lines) in output.split(END_OF_BLOCK).zip(expected) {
        lines.into_iter().for_each(|line| assert_has(printed, line));
    }
}
